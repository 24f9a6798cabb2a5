"""The signatures behind TensorFlow Serving's Classify and Regress, which take `tf.Example`s.

The server fixes their input and output keys. Each signature is named after its method.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

METHODS = {
    "classify": tf.saved_model.CLASSIFY_METHOD_NAME,
    "regress": tf.saved_model.REGRESS_METHOD_NAME,
}

Tensors = Mapping[str, tf.Tensor]


def example_signatures(
    from_examples: Callable[[tf.Tensor], Tensors], outputs: Tensors, labels: Sequence[str] | None
) -> dict[str, Any]:
    """Returns the signatures that the model's outputs can serve.

    `outputs` are the symbolic outputs of `from_examples`.
    """
    signature = tf.function(
        input_signature=[tf.TensorSpec([None], tf.string, "inputs")], autograph=False
    )

    def classify(inputs: tf.Tensor) -> Tensors:
        scores = from_examples(inputs)["probabilities"]  # [rows, labels]
        return {"classes": tf.tile([labels], [tf.shape(scores)[0], 1]), "scores": scores}

    def regress(inputs: tf.Tensor) -> Tensors:
        return {"outputs": from_examples(inputs)["score"]}

    ranks = {name: tensor.shape.rank for name, tensor in outputs.items()}
    signatures = {}
    if labels and ranks.get("probabilities") == 2:
        signatures["classify"] = signature(classify)
    if ranks.get("score") == 1:
        signatures["regress"] = signature(regress)
    return signatures


def name_methods(folder: str, signatures: Iterable[str]) -> None:
    """Sets the signatures' method names, which `tf.saved_model.save` writes as "predict"."""
    if names := [name for name in signatures if name in METHODS]:
        updater = tf.compat.v1.saved_model.signature_def_utils.MethodNameUpdater(folder)
        for name in names:
            updater.replace_method_name(name, METHODS[name])
        updater.save()
    # No loader needs the fingerprint. It would now be stale, and in TensorFlow 2.21 it holds a
    # random id, which would make two equal exports differ.
    tf.io.gfile.remove(os.path.join(folder, "fingerprint.pb"))
