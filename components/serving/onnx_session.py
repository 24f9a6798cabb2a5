"""Serves a version's ONNX model under the signatures that its SavedModel has."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from grpc import StatusCode

from components.serving import engines
from components.serving.engines import TensorSpec
from components.serving.errors import RequestError, invalid
from components.versions import layout
from schemas.artifacts.onnx import ONNX_FOLDER, OnnxSignature
from trainer.io import storage
from trainer.io.digests import digest_file
from trainer.io.folders import files_below
from trainer.io.serving_protos import example_pb2
from trainer.onnx_engine.model import OnnxModel

_DEFAULT = "serving_default"
_TEXT = TensorSpec(object)


class OnnxSession:
    """A `LoadedModel` on ONNX Runtime.

    Args:
        folder: The version's folder.
        files: The folder of the ONNX files, if they are not the version's own.
    """

    def __init__(self, folder: str, files: str | None = None) -> None:
        # ONNX Runtime maps the weights into memory, so writing to their file would change its
        # answers or crash it. A copy that is deleted once it is mapped can never be written to.
        with tempfile.TemporaryDirectory(prefix="weft-") as copy:
            source = files or os.path.join(folder, ONNX_FOLDER)
            for path in files_below(source):
                storage.copy_file(path, os.path.join(copy, os.path.basename(path)))
            if not files:
                _check_files(folder, copy)
            model = self._model = OnnxModel(folder, copy)
            model.load_all()
        self._labels = [own.encode() for own in model.manifest.vocabularies.get("label", [])]
        outputs = {
            name: {key: TensorSpec(out.dtype, out.shape) for key, out in own.outputs.items()}
            for name, own in model.signatures.items()
        }
        self.signatures: dict[str, Any] = {
            name: engines.signature({role: _spec(own, role) for role in own.inputs}, outputs[name])
            for name, own in model.signatures.items()
        }

        default = outputs[_DEFAULT]
        self.signatures["serving_examples"] = engines.signature({"examples": _TEXT}, default)
        ranks = {name: len(spec.shape) for name, spec in default.items()}
        if self._labels and ranks.get("probabilities") == 2:
            scores = default["probabilities"]
            both = {"classes": TensorSpec(object, scores.shape), "scores": scores}
            self.signatures["classify"] = engines.signature({"inputs": _TEXT}, both, "classify")
        if ranks.get("score") == 1:
            score = {"outputs": default["score"]}
            self.signatures["regress"] = engines.signature({"inputs": _TEXT}, score, "regress")

    def run(self, name: str, feeds: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if name in self._model.signatures:
            return self._model.answer(feeds, name)
        [examples] = feeds.values()
        answers = self._model.answer(_parsed(examples, self._model.signatures[_DEFAULT].inputs))
        if name == "classify":
            classes = np.tile(np.array(self._labels, object), (len(examples), 1))
            return {"classes": classes, "scores": answers["probabilities"]}
        return {"outputs": answers["score"]} if name == "regress" else answers


def _check_files(folder: str, copy: str) -> None:
    """Refuses a copy of a version's ONNX files that differs from what was pushed."""
    release = layout.read_release(folder)
    for name, digest in release.files.items() if release else ():
        path = os.path.join(copy, os.path.basename(name))
        if name.startswith(ONNX_FOLDER) and not (
            storage.exists(path) and digest_file(path) == digest
        ):
            raise RequestError(StatusCode.DATA_LOSS, f"{name} has changed since it was pushed")


def _spec(signature: OnnxSignature, role: str) -> TensorSpec:
    item = signature.arrays.get(role)
    return _TEXT if item is None else TensorSpec(np.float32, [None, None, *item])


def _parsed(examples: np.ndarray, roles: Sequence[str]) -> dict[str, list[bytes]]:
    """Returns the texts of serialised `tf.Example`s by role."""
    columns: dict[str, list[bytes]] = {role: [] for role in roles}
    for number, serialised in enumerate(examples, 1):
        try:
            features = example_pb2.Example.FromString(serialised).features.feature
        except DecodeError:
            raise invalid(f"Example {number} is no serialised tf.Example.") from None
        for role, texts in columns.items():
            if len(values := features[role].bytes_list.value) != 1:
                raise invalid(f"Example {number} needs one text in the feature {role}.")
            texts += values
    return columns
