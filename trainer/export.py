"""Writes the SavedModel: raw inputs in, answers out, with no need of Weft's code."""

import os
from typing import Any

import tensorflow as tf

from schemas.data import FileLayout
from schemas.manifests import ExportManifest
from trainer import storage
from trainer.example_signatures import example_signatures, name_methods
from trainer.layers import Part
from trainer.record_io import parse_columns, role_type
from trainer.tasks.base import Outputs, Signature, Task


def export(task: Task, network: Part, layout: FileLayout, folder: str) -> None:
    module = tf.Module()
    # Tracked by hand: a `tf.Session` loader does not find the variables inside Keras 3 layers.
    module.weights = network.named_variables()
    # Likewise the vocabulary files and tables of Transform's graph.
    module.transform = task.context.analysis.graph._imported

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
    manifest = ExportManifest(
        task=task.options,
        inputs=task.inputs,
        outputs=list(default.structured_outputs),
        layout=layout,
        vocabularies=task.vocabularies,
        yardstick=task.yardstick,
    )
    storage.write_manifest(folder, manifest)
    if encoder := task.as_encoder():
        encoder.save(os.path.join(folder, "assets.extra"))


def _raw_signature(task: Task, network: Part, signature: Signature) -> Any:
    @tf.function(autograph=False)
    def answer(**columns: tf.Tensor) -> Outputs:
        return dict(signature.answer(network, task.context.analysis.apply(columns)))

    specs = {
        role.name: tf.TensorSpec([None], role_type(role), role.name) for role in signature.inputs
    }
    return answer.get_concrete_function(**specs)
