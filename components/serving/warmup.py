"""Writes and reads the warm-up requests that a server replays before a new version goes live."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from components.serving.limits import BATCH_ROWS
from components.serving.tensors import Arrays
from schemas.artifacts.release import WARMUP_FILE
from trainer.io.serving_protos import predict_pb2, prediction_log_pb2
from trainer.io.warmup_file import read_logs

__all__ = ["WARMUP_FILE", "Inputs", "predict_request", "read_warmup", "warmup_requests"]

_MAX_RECORDS = 1000

Inputs = Mapping[str, Mapping[str, Any]]
"""Raw columns by role, for each signature by name."""


def warmup_requests(model_name: str, inputs: Inputs) -> bytes:
    """Returns the content of `WARMUP_FILE`: each signature's first row and first batch.

    Numbers are sent as float32, which is what roles take, unless they are in an integer array.
    """
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "requests")
        with tf.io.TFRecordWriter(str(path)) as writer:
            for signature, columns in sorted(inputs.items()):
                for rows in (1, BATCH_ROWS):
                    feeds = {role: _typed(values[:rows]) for role, values in columns.items()}
                    request = predict_request(model_name, signature, feeds)
                    log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
                    writer.write(log.SerializeToString(deterministic=True))
        return path.read_bytes()


def predict_request(model_name: str, signature: str, feeds: Arrays) -> Any:
    import tensorflow as tf

    return predict_pb2.PredictRequest(
        model_spec={"name": model_name, "signature_name": signature},
        inputs={role: tf.make_tensor_proto(values) for role, values in feeds.items()},
    )


def read_warmup(folder: str) -> list[tuple[str, Any]]:
    """Returns an export's warm-up requests as (method, request) pairs, like ("predict", ...)."""
    requests: list[tuple[str, Any]] = []
    for log in read_logs(folder):
        kind = log.WhichOneof("log_type")
        if kind not in ("predict_log", "classify_log", "regress_log", "multi_inference_log"):
            raise ValueError(f"record {len(requests) + 1} holds no request that can be replayed")
        if len(requests) == _MAX_RECORDS:
            raise ValueError(f"there are more than {_MAX_RECORDS:,} records")
        requests.append((kind.removesuffix("_log"), getattr(log, kind).request))
    return requests


def _typed(column: Any) -> np.ndarray:
    values = np.asarray(column)
    if values.dtype.kind in "OSU":
        return np.asarray(column, object)
    keeps_type = hasattr(column, "dtype") and values.dtype.kind != "f"
    return values if keeps_type else values.astype(np.float32)
