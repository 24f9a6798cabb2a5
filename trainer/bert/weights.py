"""Reads Hugging Face safetensors under Weft's variable names, and warm-starts a network."""

import re
from collections.abc import Mapping, Sequence

import ml_dtypes
import numpy as np
import safetensors
import tensorflow as tf

from schemas.errors import InputError, Problem, listing
from schemas.manifests import WarmStart
from trainer import storage
from trainer.bert.pretrained import KEY

_TYPES = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
_BLOCK = r"encoder\.layer\.(\d+)\."
_LAYERS = {
    r"embeddings\.LayerNorm": "encoder/embeddings/norm",
    _BLOCK + r"attention\.self\.(query|key|value)": r"encoder/blocks/\1/\2",
    _BLOCK + r"attention\.output\.dense": r"encoder/blocks/\1/merge",
    _BLOCK + r"attention\.output\.LayerNorm": r"encoder/blocks/\1/attention_norm",
    _BLOCK + r"intermediate\.dense": r"encoder/blocks/\1/expand",
    _BLOCK + r"output\.dense": r"encoder/blocks/\1/contract",
    _BLOCK + r"output\.LayerNorm": r"encoder/blocks/\1/output_norm",
    r"pooler\.dense": "pooler",
    r"classifier|cls_dense": "head",
}
_WHOLE_NAMES = {
    "embeddings.word_embeddings.weight": "encoder/embeddings/words",
    "embeddings.position_embeddings.weight": "encoder/embeddings/positions",
    "embeddings.token_type_embeddings.weight": "encoder/embeddings/segments",
    "output_weights": "head/kernel",
    "output_bias": "head/bias",
}


def read_weights(paths: Sequence[str]) -> dict[str, np.ndarray]:
    """A tensor that no Weft network has keeps its own name."""
    weights = {}
    for path in paths:
        try:
            tensors = safetensors.deserialize(storage.read_bytes(path))
        except safetensors.SafetensorError as error:
            message = f"{path} is damaged ({error}). Download or save the model again."
            raise InputError(Problem(message, key=KEY)) from None
        for stored, tensor in tensors:
            if tensor["dtype"] in _TYPES:
                values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]])
                values = values.astype(np.float32, copy=False).reshape(tensor["shape"])
                name = _our_name(stored)
                # PyTorch, and Google's `output_weights`, store a kernel as (outputs, inputs).
                weights[name] = values.T if name.endswith("/kernel") else values
    return weights


def _our_name(stored: str) -> str:
    name = stored.removeprefix("bert.")
    layer, _, leaf = name.rpartition(".")
    is_norm = layer.endswith("LayerNorm")
    leaves = {"weight": "gamma", "bias": "beta"} if is_norm else {"weight": "kernel"}
    for pattern, ours in _LAYERS.items():
        if match := re.fullmatch(pattern, layer):
            return f"{match.expand(ours)}/{leaves.get(leaf, leaf)}"
    return _WHOLE_NAMES.get(name, stored)


def warm_start(
    variables: Mapping[str, tf.Variable], weights: Mapping[str, np.ndarray], stored: Sequence[str]
) -> WarmStart:
    """Loads each of `weights` whose name and shape match. All of the encoder must.

    `stored` names all that the checkpoint held, also what the task has set aside.
    """
    loaded = [
        name
        for name, variable in variables.items()
        if name in weights and weights[name].shape == tuple(variable.shape)
    ]
    new = [name for name in variables if name not in loaded]
    lacking = [name for name in new if "encoder" in name.split("/")]
    if lacking:
        message = (
            f"the weights do not fit config.json: {len(loaded)} of {len(variables)} variables "
            f"match. Missing or of another shape: {listing(lacking[:3])}. Save the model again."
        )
        raise InputError(Problem(message, key=KEY))
    for name in loaded:
        variables[name].assign(weights[name])
    return WarmStart(loaded=loaded, new=new, unused=sorted(set(stored).difference(loaded)))
