"""Writes the Transformer of any family by hand, since a translation would be much slower.

It follows `trainer.encoders.transformer.encoder`. Dense layers read real tokens only, and if only
each sequence's first state is read, the last layer computes no other.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from trainer.encoders.transformer.encoder import Block, Encoder
from trainer.export.onnx import int8
from trainer.export.onnx.attention import Attention
from trainer.export.onnx.builder import RUNTIME_DOMAIN, Graph
from trainer.export.onnx.chunks import Chunk, in_chunks
from trainer.layers.core import Dense, LayerNorm

Reading = Literal["tokens", "cls", "mean", "max"]
"""What is read of the last states: all of them, or one row for each sequence."""

_ACTIVATIONS: dict[str, tuple[Callable[[Graph, str], str], float]] = {
    "gelu": (lambda g, rows: g("Gelu", rows), -0.171),
    "gelu_new": (lambda g, rows: g("Gelu", rows, approximate="tanh"), -0.171),
    "gelu_pytorch_tanh": (lambda g, rows: g("Gelu", rows, approximate="tanh"), -0.171),
    "relu": (lambda g, rows: g("Relu", rows), 0.0),
    "silu": (lambda g, rows: g("Mul", rows, g("Sigmoid", rows)), -0.279),
}
"""Each activation, and a lower bound of its values."""


class Head(NamedTuple):
    """A function of each row of states, and the size of its result."""

    write: Callable[[Graph, str], str]
    size: int


def encode(
    graph: Graph,
    ids: str,
    segments: str,
    firsts: str,
    *,
    encoder: Encoder,
    is_int8: bool,
    reading: Reading,
    skipped: int,
    head: Head,
) -> str:
    """Adds an encoder to a graph, and returns the head's row for each token or sequence.

    Args:
        graph: The graph.
        ids: The token ids of all sequences, end to end.
        segments: Their segment ids.
        firsts: The index of each sequence's first token.
        encoder: The encoder, with its weights.
        is_int8: Whether the dense layers and the table of words are quantised.
        reading: What to return of the last states.
        skipped: How many of each sequence's first tokens a mean or a maximum leaves out.
        head: Reduces each chunk's rows, so that a long text's states are never all in memory.
    """

    def of_chunk(chunk: Chunk) -> str:
        states = _Writer(chunk, encoder, is_int8).states(ids, segments, reading == "cls")
        rows = states if reading in ("tokens", "cls") else _pooled(chunk, states, reading, skipped)
        return head.write(chunk.graph, rows)

    firsts = graph.cast(firsts, np.int64)
    return in_chunks(graph, firsts, graph.size(ids), head.size, reading == "tokens", of_chunk)


def _pooled(chunk: Chunk, states: str, kind: Reading, skipped: int) -> str:
    g = chunk.graph
    is_read = g("And", chunk.is_real, g("GreaterOrEqual", chunk.columns, skipped))
    grid, weights = g("Gather", states, chunk.grid), g.cast(is_read, np.float32)
    counts = g("ReduceSum", weights, [1])  # [sequences, 1]
    if kind == "mean":
        sums = g("Squeeze", g("MatMul", g("Unsqueeze", weights, [1]), grid), [1])
        return g("Div", sums, g("Max", counts, 1.0))
    kept = g("Where", g("Unsqueeze", is_read, [2]), grid, np.finfo(np.float32).min)
    return g("Where", g("Greater", counts, 0.0), g("ReduceMax", kept, [1], keepdims=0), 0.0)


class _Sum(NamedTuple):
    """A dense layer's result. Its bias is left to the next operation, which may add it free."""

    products: str
    bias: Any

    def total(self, graph: Graph) -> str:
        return self.products if self.bias is None else graph("Add", self.products, self.bias)


class _Writer:
    """Writes the layers that encode one chunk."""

    def __init__(self, chunk: Chunk, encoder: Encoder, is_int8: bool) -> None:
        self._chunk, self._graph, self._is_int8 = chunk, chunk.graph, is_int8
        self._encoder, self._config = encoder, encoder.config
        self._quantised: dict[str, tuple[str, str, int]] = {}

    def states(self, ids: str, segments: str, first_only: bool) -> str:
        encoder, config = self._encoder, self._config
        bias = _array(encoder.relative_bias) if config.structure.relative_buckets else None
        patterns = list(map(config.pattern, range(len(encoder.blocks))))
        attentions = {p: Attention(self._chunk, config, p, bias) for p in dict.fromkeys(patterns)}
        states = self._embedded(ids, segments)
        for block, pattern in zip(encoder.blocks, patterns, strict=True):
            is_last = block is encoder.blocks[-1]
            states = self._block(block, states, attentions[pattern], first_only and is_last)
        return self._norm(encoder.final_norm, states)

    def _embedded(self, ids: str, segments: str) -> str:
        g, chunk, config, tables = self._graph, self._chunk, self._config, self._encoder.embeddings
        places = chunk.of_tokens(chunk.places)
        own, words = g("Gather", ids, places), _array(tables.words)
        summed = int8.lookup(g, words, own) if self._is_int8 else g("Gather", words, own)
        if config.structure.position_table:
            summed = g("Add", summed, g("Gather", _array(tables.positions), self._positions(ids)))
        if config.type_vocab_size > 1:
            own_segments = g("Gather", segments, places)
            summed = g("Add", summed, g("Gather", _array(tables.segments), own_segments))
        elif config.type_vocab_size:
            summed = g("Add", summed, _array(tables.segments)[0])
        return self._norm(tables.norm, summed)

    def _positions(self, ids: str) -> str:
        g, chunk = self._graph, self._chunk
        if (padding := self._config.structure.padding_position) is None:
            return g("Mod", chunk.cells, chunk.width)
        # A text can spell the padding token, which takes up no position.
        is_padding = g("Equal", g("Gather", ids, chunk.places), np.int32(padding))
        counted = g("CumSum", g.cast(g("Not", is_padding), np.int64), 1)
        return chunk.of_tokens(g("Where", is_padding, padding, g("Add", counted, padding)))

    def _block(self, block: Block, tokens: str, attention: Attention, first_only: bool) -> str:
        g, config = self._graph, self._config

        def kept(rows: str) -> str:
            return g("Gather", rows, self._chunk.firsts) if first_only else rows

        def attended(rows: str) -> _Sum:
            scale = np.float32(config.hidden_size // config.num_attention_heads) ** -0.5
            queries = self._dense(block.query, kept(rows), scale=scale)
            keys, values = self._dense(block.key, rows), self._dense(block.value, rows)
            # Unless keys are turned, their bias moves all of a query's scores alike.
            inputs = queries.total(g), keys.total(g) if attention.rotates else keys.products
            attend = attention.for_first if first_only else attention.for_all
            merged = self._dense(block.merge, attend(*inputs, values.products))
            if values.bias is None:
                return merged
            # Attention's weights sum to 1, so the values' bias passes through it.
            return merged._replace(bias=merged.bias + values.bias @ _array(block.merge.kernel))

        if config.structure.norms_first:
            normed = self._norm(block.attention_norm, tokens)
            states = g("Add", kept(tokens), attended(normed).total(g))
            return g(
                "Add", states, self._fed(block, self._norm(block.output_norm, states)).total(g)
            )
        states = self._norm_of_sum(block.attention_norm, kept(tokens), attended(tokens))
        return self._norm_of_sum(block.output_norm, states, self._fed(block, states))

    def _fed(self, block: Block, states: str) -> _Sum:
        g, name = self._graph, self._config.hidden_act
        (activation, least), (products, bias) = (
            _ACTIVATIONS[name],
            self._dense(block.expand, states),
        )
        if self._is_int8 and name.startswith("gelu"):
            # It is within 0.0005 of the exact one, far less than the rounding that follows.
            expanded = g("FastGelu", products, "" if bias is None else bias, domain=RUNTIME_DOMAIN)
        else:
            expanded = activation(g, _Sum(products, bias).total(g))
        if block.gate is None:
            return self._dense(block.contract, expanded, least=least)
        gates = self._dense(block.gate, states).total(g)
        return self._dense(block.contract, g("Mul", expanded, gates))

    def _dense(self, layer: Dense, rows: str, scale: Any = 1, least: float | None = None) -> _Sum:
        g, factor = self._graph, np.float32(scale)
        kernel = _array(layer.kernel) * factor
        bias = None if layer.bias is None else _array(layer.bias) * factor
        if not self._is_int8:
            return _Sum(g("MatMul", rows, kernel), bias)
        if rows not in self._quantised:
            self._quantised[rows] = int8.quantised_rows(g, rows, least)
        return _Sum(int8.product(g, self._quantised[rows], kernel), bias)

    def _norm_of_sum(self, norm: LayerNorm | None, residual: str, added: _Sum) -> str:
        g = self._graph
        if not self._is_int8 or norm is None or norm.beta is None or added.bias is None:
            return self._norm(norm, g("Add", residual, added.total(g)))
        inputs = added.products, residual, _array(norm.gamma), _array(norm.beta), added.bias
        return g("SkipLayerNormalization", *inputs, epsilon=norm.epsilon, domain=RUNTIME_DOMAIN)

    def _norm(self, norm: LayerNorm | None, rows: str) -> str:
        if norm is None:
            return rows
        weights = [_array(own) for own in (norm.gamma, norm.beta) if own is not None]
        return self._graph("LayerNormalization", rows, *weights, epsilon=norm.epsilon)


def _array(variable: Any) -> np.ndarray:
    return np.asarray(variable.numpy(), np.float32)
