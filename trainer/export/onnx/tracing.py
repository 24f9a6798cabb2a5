"""Traces one of a task's signatures, with stand-ins for what ONNX cannot or should not translate.

Special tokens, truncation, windows, heads, calibration and decoding are thus the task's own code.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

from schemas.artifacts.onnx import Feed, OnnxSignature, Output, Passage
from schemas.errors import RunError
from trainer.encoders import chunks, pooling
from trainer.encoders.transformer.encoder import Encoder
from trainer.export.onnx import arithmetic, indexing, shapes  # noqa: F401 (they register rules)
from trainer.export.onnx.builder import Graph, Typed, WeightFile
from trainer.export.onnx.encoder import Reading, encode
from trainer.export.onnx.translator import Hole, Translator
from trainer.io.packing import Packed, Sequences, pack
from trainer.io.record_io import role_spec
from trainer.io.stand_ins import standing_in
from trainer.io.substrings import substrings
from trainer.layers.core import Part
from trainer.tasks.base import Signature
from trainer.tokenizers.tokenizer import Tokenizer, Tokens


class Traced:
    """A signature's graph, from token ids to answers."""

    def __init__(self, signature: Signature, network: Part) -> None:
        self._roles = [role.name for role in signature.inputs]
        self._feeds: dict[Any, Feed] = {}
        self._encodings: dict[Any, tuple[list[tf.Tensor], dict[str, Any]]] = {}
        self._passages: dict[Any, tuple[str, tf.Tensor, tf.Tensor]] = {}
        stand_ins: dict[Any, Any] = {
            Tokenizer.__call__: self._tokenise,
            Encoder.call: self._encode,
            pooling.pooled_states: self._pool,
            chunks.in_chunks: _at_once,
            chunks.tokens_in_chunks: _at_once,
            substrings: self._cut,
        }

        def answer(**columns: tf.Tensor) -> None:
            self._columns = {values.ref(): role for role, values in columns.items()}
            with standing_in(stand_ins):
                self._outputs = dict(signature.answer(network, columns))

        specs = {role.name: role_spec(role) for role in signature.inputs}
        graph = tf.function(answer, autograph=False).get_concrete_function(**specs).graph
        variables = {own.handle.ref(): own for own in graph.variables}
        self._captured = {
            inner.ref(): variables.get(outer.ref(), outer).numpy()
            for outer, inner in graph.captures
        }

    def as_onnx(self, weights: WeightFile, is_int8: bool) -> tuple[onnx.ModelProto, OnnxSignature]:
        """Returns the ONNX model, and what an engine must know to run it."""
        fed: dict[str, Feed] = {}

        def feed(graph: Graph, own: Feed) -> str:
            if fed.setdefault(own.name, own) != own:
                raise RunError(f"An ONNX model cannot tokenise {own.role} in two ways.")
            return graph.cast(own.name, np.int32)

        holes = {
            key: Hole([], functools.partial(feed, own=own)) for key, own in self._feeds.items()
        }
        for key, (inputs, settings) in self._encodings.items():
            holes[key] = Hole(inputs, functools.partial(encode, is_int8=is_int8, **settings))
        tensors: dict[str, tf.Tensor] = {}
        outputs = {}
        for name, tensor in sorted(self._outputs.items()):
            dtype = np.dtype(tensor.dtype.as_numpy_dtype).name
            outputs[name] = Output(dtype=dtype, shape=[None, *tensor.shape[1:]])
            if found := self._passages.get(tensor.ref()):
                passage = Passage(role=found[0], starts=f"{name}.starts", ends=f"{name}.ends")
                outputs[name].passage = passage
                tensors |= {passage.starts: found[1], passage.ends: found[2]}
            else:
                tensors[name] = tensor
        graph = Graph(weights)
        names = Translator(graph, holes, self._captured).translate(tensors.values())
        results = {
            key: Typed(name, tensor.dtype, [None, *tensor.shape[1:]])
            for (key, tensor), name in zip(tensors.items(), names, strict=True)
        }
        model = graph.as_model([Typed(name, np.int64, [None]) for name in sorted(fed)], results)
        return model, OnnxSignature(inputs=self._roles, feeds=list(fed.values()), outputs=outputs)

    def _tokenise(
        self, tokenizer: Tokenizer, texts: tf.Tensor, most_tokens: int | None = None
    ) -> Tokens:
        if tf.executing_eagerly():  # A constant text, such as a prefix.
            return inspect.unwrap(Tokenizer.__call__)(tokenizer, texts, most_tokens)
        lead = ""
        if texts.op.type == "StringJoin":
            lead, texts = (
                tf.get_static_value(texts.op.inputs[0]).item().decode(),
                texts.op.inputs[1],
            )

        def fed(part: Any) -> tf.Tensor:
            values = tf.compat.v1.placeholder(tf.int32, [None])
            self._feeds[values.ref()] = Feed(
                role=self._role(texts), part=part, lead=lead, most_tokens=most_tokens
            )
            return values

        splits = tf.pad(tf.cumsum(fed("lengths")), [[1, 0]])
        parts = (fed(part) for part in ("ids", "starts", "ends"))
        return Tokens(
            *(tf.RaggedTensor.from_row_splits(own, splits, validate=False) for own in parts)
        )

    def _encode(self, encoder: Encoder, packed: Packed, first_only: bool = False, **_: Any) -> Any:
        return self._pool(encoder, packed, "cls" if first_only else "tokens")

    def _pool(
        self, encoder: Encoder, packed: Packed, kind: Reading, skipped: int = 0, **_: Any
    ) -> tf.Tensor:
        rows = tf.compat.v1.placeholder(tf.float32, [None, encoder.config.hidden_size])
        settings = {"encoder": encoder, "reading": kind, "skipped": skipped}
        self._encodings[rows.ref()] = [packed.ids, packed.segments, packed.firsts], settings
        return rows

    def _cut(self, texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        passages = tf.compat.v1.placeholder(tf.string, starts.shape)
        self._passages[passages.ref()] = self._role(texts), starts, ends
        return passages

    def _role(self, texts: tf.Tensor) -> str:
        if texts.ref() not in self._columns:
            raise RunError("An ONNX model can only read texts as they come. Remove export.onnx.")
        return self._columns[texts.ref()]


def _at_once(encode: Callable[..., Any], sequences: Sequences, width: int, *extras: Any) -> Any:
    """Stands in for `in_chunks`, since the ONNX encoder makes its own chunks."""
    return tf.cast(encode(pack(sequences), *extras), tf.float32)
