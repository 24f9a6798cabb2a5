"""The protocol buffers of TensorFlow Serving, imported without starting TensorFlow.

The generated modules import a few generated modules of the package `tensorflow`, and so would run
its `__init__`, which takes seconds and hundreds of megabytes. While they are imported, a module
that has not been run stands in for the package. TensorFlow can still be imported later, and its
messages mix with these, since protobuf identifies a message type by its descriptor.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def _without_tensorflow() -> Iterator[None]:
    if "tensorflow" in sys.modules or not (spec := importlib.util.find_spec("tensorflow")):
        yield
        return
    sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)
    try:
        yield
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "tensorflow"]:
            del sys.modules[name]


with _without_tensorflow():
    from tensorflow.core.example import example_pb2
    from tensorflow.core.framework import tensor_pb2, types_pb2
    from tensorflow.core.protobuf import meta_graph_pb2
    from tensorflow_serving.apis import (
        classification_pb2,
        get_model_metadata_pb2,
        get_model_status_pb2,
        inference_pb2,
        input_pb2,
        model_pb2,
        predict_pb2,
        prediction_log_pb2,
        regression_pb2,
    )
    from tensorflow_serving.config import model_server_config_pb2

__all__ = [
    "classification_pb2",
    "example_pb2",
    "get_model_metadata_pb2",
    "get_model_status_pb2",
    "inference_pb2",
    "input_pb2",
    "meta_graph_pb2",
    "model_pb2",
    "model_server_config_pb2",
    "predict_pb2",
    "prediction_log_pb2",
    "regression_pb2",
    "tensor_pb2",
    "types_pb2",
]
