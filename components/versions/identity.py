"""Tells whether two exports are the same model: the same weights, computing the same answers.

The bytes of `saved_model.pb` cannot tell, since they hold generated names that differ from one
export to the next. Nor may the project's folder or the version of Weft count.
"""

import collections
import hashlib
import json
import os
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from components.versions import layout
from schemas.artifacts.manifests import ExportManifest
from schemas.tasks import own
from trainer.io import local_copies, storage
from trainer.io.digests import code_digest
from trainer.io.exported import Exported

_ENCODER_FILE = "assets.extra/encoder.json"
_NEVER_SERVED = {
    "format_version",
    "task.module_folder",
    "calibration.rows",
    "calibration.source",
    # These show in the label names, which count.
    "layout.relabel",
    "layout.label_case",
    "config.id2label",
    "config.hidden_dropout_prob",
    "config.attention_probs_dropout_prob",
    "config.classifier_dropout",
    "config.initializer_range",
}


def weights_digest(folder: str) -> str:
    """Returns a digest of a model's weights, from its release manifest if that has one.

    It depends on neither the variables' names nor the order of the labels, which a rename changes.
    For weights that cannot be read, it is the checksum of the model's files.
    """
    release = layout.read_release(folder)
    if release and release.weights_digest:
        return release.weights_digest
    manifest = layout.read_if_valid(folder, ExportManifest)
    labels = len(manifest.vocabularies.get("label", [])) if manifest else 0
    try:
        with local_copies.for_reading(os.path.join(folder, "variables", "variables")) as prefix:
            reader = tf.train.load_checkpoint(prefix)
            kinds = reader.get_variable_to_dtype_map()
            names = [name for name, kind in kinds.items() if kind != "string"]
            digests = sorted(_digest_array(reader.get_tensor(name), labels) for name in names)
    except (tf.errors.OpError, OSError, ValueError, RuntimeError, IndexError):
        return release.model_digest if release else layout.model_digest(folder)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def is_same_model(first: str, second: str) -> bool:
    """Returns whether two undamaged exports have the same weights and compute the same."""
    return not differences(first, second)


def differences(first: str, second: str) -> set[str]:
    """Returns the ways in which two undamaged exports differ.

    Returns:
        {"weights"} if their weights differ. Otherwise the settings that differ, such as
        "task.threshold" or "vocabularies.label", or {"answers"} if only their graphs do.
    """
    if weights_digest(first) != weights_digest(second):
        return {"weights"}
    if layout.model_digest(first) == layout.model_digest(second):
        return set()
    ours, theirs = _settings(first), _settings(second)
    if not ours or not theirs:
        return {"answers"}
    # A setting that only one has came with a later Weft. If it matters, the answers show it.
    found = {key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]}
    is_own = own.is_own(ours["task.type"])
    has_same_graph = _operations(first) == _operations(second)
    if has_same_graph and not is_own:
        # An option that left the graph as it was, such as `class_weights`, is for training only.
        found = {key for key in found if key == "task.type" or not key.startswith("task.")}
    if found:
        return found
    # Another version of Weft may build another graph for the same computation.
    if not has_same_graph and (is_own or _exporting_code(first) == _exporting_code(second)):
        return {"answers"}
    return set() if _answer_alike(first, second) else {"answers"}


def _digest_array(values: Any, labels: int) -> bytes:
    array = np.atleast_1d(values)
    if array.shape[-1] == labels:
        array = np.sort(array, axis=-1)
    return hashlib.sha256(repr(array.shape).encode() + array.tobytes()).digest()


def _settings(folder: str) -> dict[str, Any]:
    """Returns what the export's manifests say, under keys such as "usage.max_length"."""
    settings: dict[str, Any] = {}
    if not layout.has_file(folder, ExportManifest.file_name):
        return settings
    for name in (_ENCODER_FILE, ExportManifest.file_name):
        if layout.has_file(folder, name):
            for key, value in json.loads(storage.read_bytes(os.path.join(folder, name))).items():
                is_section = isinstance(value, dict)
                settings |= (
                    {f"{key}.{k}": v for k, v in value.items()} if is_section else {key: value}
                )
    # Through the manifest's class, which gives an earlier Weft's roles their later fields.
    manifest = storage.read_manifest(folder, ExportManifest)
    settings |= {"inputs": manifest.inputs, "ids": manifest.ids, "onnx": manifest.onnx}
    return {key: value for key, value in settings.items() if key not in _NEVER_SERVED}


def _operations(folder: str) -> collections.Counter[tuple[str, bytes]]:
    """Counts the graph's operations and numeric constants, which hold no generated names."""
    content = storage.read_bytes(os.path.join(folder, layout.GRAPH))
    graph = saved_model_pb2.SavedModel.FromString(content).meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]

    def constant(node: Any) -> bytes:
        if node.op != "Const" or node.attr["dtype"].type == tf.string.as_datatype_enum:
            return b""
        return node.attr["value"].tensor.SerializeToString(deterministic=True)

    return collections.Counter((node.op, constant(node)) for node in nodes)


def _exporting_code(folder: str) -> list[str | None]:
    """Returns what made the export. One that is not pushed yet was made by this installation."""
    release = layout.read_release(folder)
    if release is None:
        return [code_digest().partition(" ")[0], tf.__version__]
    return [release.lineage.get("code"), release.lineage.get("tensorflow")]


def _answer_alike(first: str, second: str) -> bool:
    from trainer.export import probes  # It imports Keras, which listing versions does not need.

    models = Exported(first), Exported(second)
    columns = probes.inputs(models[0].manifest.inputs)
    ours, theirs = (model.answer(columns) for model in models)
    return ours.keys() == theirs.keys() and all(_is_close(ours[key], theirs[key]) for key in ours)


def _is_close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if ours.dtype.kind != "f" or ours.shape != theirs.shape:
        return np.array_equal(ours, theirs)
    return np.allclose(ours, theirs, rtol=1e-5, atol=1e-5, equal_nan=True)
