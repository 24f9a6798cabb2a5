"""Writes the modules of sentence-transformers that turn an encoder's states into its output.

The files have the layout of version 2, which later releases read.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trainer.checkpoint import locate
from trainer.encoders.convert.portable import Portable, write_json
from trainer.encoders.pretrained import write_safetensors
from trainer.encoders.sentence_modules import (
    ENCODER_SETTINGS,
    MODULES,
    POOLING_FLAGS,
    SETTINGS,
    TORCH_ACTIVATIONS,
)

_PACKAGE = "sentence_transformers.models"


class _Module(NamedTuple):
    kind: str
    settings: dict[str, Any] | None = None
    weights: dict[str, np.ndarray] | None = None

    def write(self, folder: str) -> None:
        if self.settings:
            write_json(folder, "config.json", self.settings)
        if self.weights:
            write_safetensors(os.path.join(folder, locate.SAFETENSORS), self.weights)


def write(model: Portable, folder: str) -> None:
    """Writes the modules that follow the Transformer in `folder`."""
    _write_length(model, folder)
    listed = {"": "Transformer"}
    for index, module in enumerate(_after_encoder(model), 1):
        listed[path := f"{index}_{module.kind}"] = module.kind
        module.write(os.path.join(folder, path))
    _write_listing(model, listed, folder)


def tower_folder(name: str) -> str:
    """Returns where a router keeps a tower's Transformer."""
    return f"{name}_0_Transformer"


def write_router(towers: Mapping[str, Portable], folder: str) -> None:
    """Writes the modules that follow each tower's Transformer, and the router between them."""
    routes: dict[str, dict[str, str]] = {}
    for name, model in towers.items():
        _write_length(model, os.path.join(folder, tower_folder(name)))
        routes[name] = {tower_folder(name): "Transformer"}
        for index, module in enumerate(_after_encoder(model), 1):
            routes[name][path := f"{name}_{index}_{module.kind}"] = module.kind
            module.write(os.path.join(folder, path))
    types = {path: f"{_PACKAGE}.{kind}" for own in routes.values() for path, kind in own.items()}
    router = {
        "types": types,
        "structure": {name: list(own) for name, own in routes.items()},
        "parameters": {"default_route": "document", "allow_empty_key": True},
    }
    write_json(folder, "router_config.json", router)
    _write_listing(towers["document"], {"": "Router"}, folder)


def _after_encoder(model: Portable) -> list[_Module]:
    usage, config = model.encoder.usage, model.encoder.config
    has_pooler = usage.pooling in (None, "pooler")
    mode = config.heads.pooled if has_pooler else usage.pooling
    pooling = {
        "word_embedding_dimension": config.hidden_size,
        **{flag: own == mode for flag, own in POOLING_FLAGS.items()},
        **({} if usage.pools_prefix else {"include_prompt": False}),
    }
    layers = {"pooler": config.heads.pooler_activation} if has_pooler else {}
    layers |= {f"projections/{n}": own.activation for n, own in enumerate(usage.projections)}
    layers |= {"head": "identity"} if model.has_own_head else {}
    dense = (_dense(model, layer, activation) for layer, activation in layers.items())
    unit = [_Module("Normalize")] if usage.similarity == "cosine" else []
    return [_Module("Pooling", pooling), *dense, *unit]


def _dense(model: Portable, layer: str, activation: str) -> _Module:
    kernel, bias = model.weights[f"{layer}/kernel"], model.weights.get(f"{layer}/bias")
    settings = {
        "in_features": kernel.shape[0],
        "out_features": kernel.shape[1],
        "bias": bias is not None,
        "activation_function": TORCH_ACTIVATIONS[activation],
    }
    weights = {"linear.weight": kernel.T} | ({} if bias is None else {"linear.bias": bias})
    return _Module("Dense", settings, weights)


def _write_length(model: Portable, folder: str) -> None:
    write_json(folder, ENCODER_SETTINGS[0], {"max_seq_length": model.max_length})


def _write_listing(model: Portable, kinds: Mapping[str, str], folder: str) -> None:
    listed = [
        {"idx": index, "name": str(index), "path": path, "type": f"{_PACKAGE}.{kind}"}
        for index, (path, kind) in enumerate(kinds.items())
    ]
    write_json(folder, MODULES, listed)
    usage = model.encoder.usage
    settings: dict[str, Any] = {"similarity_fn_name": usage.similarity}
    if usage.query_prefix or usage.document_prefix:
        settings["prompts"] = {"query": usage.query_prefix, "document": usage.document_prefix}
    if usage.dimensions:
        settings["truncate_dim"] = usage.dimensions
    write_json(folder, SETTINGS, settings)
