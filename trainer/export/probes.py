"""Synthetic requests and the trained network's answers, which the export must reproduce."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.roles import Role
from trainer.io import storage
from trainer.io.graphs import unoptimised
from trainer.layers.core import Part
from trainer.tasks.base import Task

_FILE = "probes.json"
# No text comes from the user's data, because these are also pushed as warm-up requests.
_TEXTS = [
    "My card has not arrived, and the [MASK] is late.",
    "",
    "Crème brûlée, 山水 and\ta tab!",
    # It does not repeat itself, since rounding alone would choose the best of two equal windows.
    " ".join(f"A long text goes on{', and on' * (n * n % 7)}{'!' * (n // 5)}" for n in range(30)),
]


def inputs(roles: Sequence[Role]) -> dict[str, list[Any]]:
    """Returns synthetic values for each role, rotated so that no two roles get the same ones."""
    columns: dict[str, list[Any]] = {}
    for shift, role in enumerate(roles):
        values: list[Any] = [float(n) for n in range(len(_TEXTS))] if role.is_number else _TEXTS
        if role.kind == "array" or role.shape:
            shape = (len(_TEXTS), *[2] * (role.kind == "array"), *role.shape)
            drawn = np.random.default_rng(shift).integers(0, 4, shape)
            values = drawn.astype(float).tolist()
        columns[role.name] = [values[(n - shift) % len(values)] for n in range(len(values))]
    return columns


@unoptimised()
def write(task: Task, network: Part, folder: str) -> None:
    described = {}
    for name, signature in task.signatures().items():
        if not signature.is_probed:
            continue
        asked = inputs(signature.inputs)
        columns = task.context.analysis.apply({k: tf.constant(v) for k, v in asked.items()})
        answers = signature.answer(network, columns)
        described[name] = {
            "inputs": asked,
            "answers": {
                k: _stored(own) for k, own in answers.items() if k not in signature.unstable
            },
        }
    storage.write_text(os.path.join(folder, _FILE), json.dumps(described, default=bytes.decode))


def read(folder: str) -> tuple[dict[str, dict[str, list[Any]]], dict[str, dict[str, np.ndarray]]]:
    """Returns the stored inputs and answers, each keyed by signature."""
    described = json.loads(storage.read_bytes(os.path.join(folder, _FILE)))
    answers = {
        name: {
            key: tf.constant(values, kind).numpy()
            for key, (kind, values) in part["answers"].items()
        }
        for name, part in described.items()
    }
    return {name: part["inputs"] for name, part in described.items()}, answers


def _stored(values: tf.Tensor) -> tuple[str, list[Any]]:
    return values.dtype.name, values.numpy().tolist()
