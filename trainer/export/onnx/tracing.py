"""Traces one of a task's signatures, and translates it.

Special tokens, truncation, windows, heads, calibration and decoding are thus the task's own code.
"""

import functools
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

from schemas.artifacts.onnx import Feed, OnnxSignature, Output, Passage
from schemas.errors import RunError
from trainer.export.onnx import arithmetic, indexing, shapes  # noqa: F401 (they register rules)
from trainer.export.onnx.builder import Graph, Typed, WeightFile
from trainer.export.onnx.smoothing import Factors
from trainer.export.onnx.stand_ins import StandIns
from trainer.export.onnx.translator import Hole, Translator
from trainer.io.record_io import role_spec
from trainer.io.stand_ins import standing_in
from trainer.layers.core import Part
from trainer.tasks.base import Signature


class Traced:
    """A signature's graph, from token ids to answers."""

    def __init__(self, signature: Signature, network: Part) -> None:
        def answer(**columns: tf.Tensor) -> None:
            self._stand_ins = StandIns(columns)
            self._arrays = {role: own for role, own in columns.items() if own.dtype != tf.string}
            with standing_in(self._stand_ins.by_original()):
                self._outputs = dict(signature.answer(network, columns))

        specs = {role.name: role_spec(role) for role in signature.inputs}
        self._roles = list(specs)
        self._captured = captured(
            tf.function(answer, autograph=False).get_concrete_function(**specs)
        )

    def as_onnx(
        self, weights: WeightFile, smoothing: Factors | None
    ) -> tuple[onnx.ModelProto, OnnxSignature]:
        """Returns the ONNX model, and what an engine must know to run it.

        With `smoothing`, the encoder is quantised.
        """
        fed: dict[str, Feed] = {}

        def feed(t: Translator, own: Feed) -> str:
            if fed.setdefault(own.name, own) != own:
                raise RunError(f"An ONNX model cannot tokenise {own.role} in two ways.")
            return t.graph.cast(own.name, np.int32)

        holes = self._stand_ins.holes(smoothing)
        for key, own in self._stand_ins.feeds.items():
            holes[key] = Hole([], functools.partial(feed, own=own))
        translator = Translator(graph := Graph(weights), holes, self._captured)
        translator.names.update({values.ref(): role for role, values in self._arrays.items()})
        outputs, tensors = self._described()
        names = translator.translate(tensors.values())
        results = {
            key: Typed(name, tensor.dtype, [None, *tensor.shape[1:]])
            for (key, tensor), name in zip(tensors.items(), names, strict=True)
        }
        inputs = [Typed(name, np.int64, [None]) for name in sorted(fed)]
        inputs += [Typed(role, own.dtype, list(own.shape)) for role, own in self._arrays.items()]
        arrays = {role: list(own.shape[2:]) for role, own in self._arrays.items()}
        return graph.as_model(inputs, results), OnnxSignature(
            inputs=self._roles, arrays=arrays, feeds=list(fed.values()), outputs=outputs
        )

    def _described(self) -> tuple[dict[str, Output], dict[str, tf.Tensor]]:
        """Returns the signature's outputs and the graph's, where a passage is only its offsets."""
        outputs, tensors = {}, dict[str, tf.Tensor]()
        for name, tensor in sorted(self._outputs.items()):
            dtype = np.dtype(tensor.dtype.as_numpy_dtype).name
            outputs[name] = Output(dtype=dtype, shape=[None, *tensor.shape[1:]])
            if cut := self._stand_ins.cuts.get(tensor.ref()):
                passage = Passage(role=cut.role, starts=f"{name}.starts", ends=f"{name}.ends")
                outputs[name].passage = passage
                tensors |= {passage.starts: cut.starts, passage.ends: cut.ends}
            else:
                tensors[name] = tensor
        return outputs, tensors


def captured(function: Any) -> dict[Any, np.ndarray]:
    """Returns the variables and constants that a concrete function reads, by their placeholders."""
    variables = {own.handle.ref(): own for own in function.graph.variables}
    pairs = function.graph.captures
    return {inner.ref(): variables.get(outer.ref(), outer).numpy() for outer, inner in pairs}
