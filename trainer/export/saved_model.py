"""Writes the SavedModel, which answers raw inputs without any of Weft's code."""

import os
from dataclasses import replace
from typing import Any

import tensorflow as tf

from schemas import roles
from schemas.artifacts.calibration import Calibration
from schemas.artifacts.manifests import ExportManifest
from schemas.sections.data import FileLayout
from trainer import private_api
from trainer.export.example_signatures import example_signatures, name_methods
from trainer.io import storage
from trainer.io.record_io import parse_columns, role_spec
from trainer.layers.core import Part
from trainer.tasks.base import Outputs, Signature, Task
from trainer.tasks.labelled import Labelled
from trainer.tasks.protocols import (
    ExportsEncoder,
    FitsExport,
    HasFrozenNetwork,
    HasIndex,
    HasYardstick,
    implements,
)


def export(task: Task, network: Part, layout: FileLayout, folder: str) -> None:
    """Writes a network as a SavedModel that takes raw inputs.

    Args:
        task: The task, which defines the signatures.
        network: One of the task's networks in float32, with the weights to serve.
        layout: How the training files were read, which the manifest records for `weft predict`.
        folder: Where to write the SavedModel.
    """
    module = tf.Module()
    # Tracked by hand: a `tf.Session` loader does not find the variables inside Keras 3 layers.
    module.weights = network.named_variables()
    frozen = task.frozen if implements(task, HasFrozenNetwork) else None
    module.frozen = frozen.named_variables() if frozen else {}
    if implements(task, HasIndex):
        module.frozen = dict(task.index_variables)
    # The vocabulary files and tables of Transform's graph must be tracked too.
    if graph := task.context.analysis.graph:
        module.transform = private_api.transform_trackable(graph)

    signatures = {
        name: _raw_signature(task, network, signature)
        for name, signature in task.signatures().items()
    }
    default = signatures["serving_default"]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")], autograph=False)
    def from_examples(examples: tf.Tensor) -> Outputs:
        return default(**parse_columns(examples, task.inputs))

    signatures["serving_examples"] = from_examples
    labels = task.vocabularies.get("label")
    signatures |= example_signatures(from_examples, default.structured_outputs, labels)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, folder, signatures, options)
    name_methods(folder, signatures)
    ids = [role for role in task.options.roles if role.kind == "id"]
    outputs = list(default.structured_outputs)
    manifest = ExportManifest(
        task=task.options,
        inputs=task.inputs,
        ids=[roles.ID, *(replace(r, required=False) for r in ids if r.name != "id")],
        outputs=outputs,
        padded={name: count for name, count in task.options.padded.items() if name in outputs},
        listed=task.options.listed,
        explains="explain" in signatures,
        layout=layout,
        vocabularies=task.vocabularies,
        yardstick=task.yardstick if implements(task, HasYardstick) else {},
        calibration=task.calibration if isinstance(task, Labelled) else _fitted(task),
        index=task.index_description if implements(task, HasIndex) else None,
    )
    storage.write_manifest(folder, manifest)
    if implements(task, ExportsEncoder) and (encoder := task.as_encoder()):
        encoder.save(os.path.join(folder, "assets.extra"))


def _fitted(task: Task) -> Calibration | None:
    return getattr(task, "calibration", None) if implements(task, FitsExport) else None


def _raw_signature(task: Task, network: Part, signature: Signature) -> Any:
    @tf.function(autograph=False)
    def answer(**columns: tf.Tensor) -> Outputs:
        return dict(signature.answer(network, task.context.analysis.apply(columns)))

    return answer.get_concrete_function(**{role.name: role_spec(role) for role in signature.inputs})
