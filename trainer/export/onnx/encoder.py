"""Writes the Transformer of any family by hand, since a translation would be much slower.

It follows `trainer.encoders.transformer.encoder`. Dense layers read real tokens only, and if only
each sequence's first state is read, the last layer computes no other.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from trainer.encoders.transformer.encoder import Block, Encoder
from trainer.export.onnx.attention import Attention
from trainer.export.onnx.builder import Graph
from trainer.export.onnx.chunks import Chunk, in_chunks
from trainer.export.onnx.layers import Layers, Sum, array
from trainer.export.onnx.smoothing import Factors

Reading = Literal["tokens", "cls", "mean", "max"]
"""What is read of the last states: all of them, or one row for each sequence."""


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
    smoothing: Factors | None,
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
        smoothing: If given, the dense layers and the table of words are quantised.
        reading: What to return of the last states.
        skipped: How many of each sequence's first tokens a mean or a maximum leaves out.
        head: Reduces each chunk's rows, so that a long text's states are never all in memory.
    """

    def of_chunk(chunk: Chunk) -> str:
        states = _Writer(chunk, encoder, smoothing).states(ids, segments, reading == "cls")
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


class _Writer:
    """Writes the layers that encode one chunk."""

    def __init__(self, chunk: Chunk, encoder: Encoder, smoothing: Factors | None) -> None:
        self._chunk, self._graph = chunk, chunk.graph
        self._layers = Layers(chunk.graph, smoothing)
        self._encoder, self._config = encoder, encoder.config

    def states(self, ids: str, segments: str, first_only: bool) -> str:
        encoder, config = self._encoder, self._config
        bias = array(encoder.relative_bias) if config.structure.relative_buckets else None
        patterns = list(map(config.pattern, range(len(encoder.blocks))))
        attentions = {p: Attention(self._chunk, config, p, bias) for p in dict.fromkeys(patterns)}
        states = self._embedded(ids, segments)
        for block, pattern in zip(encoder.blocks, patterns, strict=True):
            is_last = block is encoder.blocks[-1]
            states = self._block(block, states, attentions[pattern], first_only and is_last)
        return self._layers.norm(encoder.final_norm, states)

    def _embedded(self, ids: str, segments: str) -> str:
        g, chunk, config, tables = self._graph, self._chunk, self._config, self._encoder.embeddings
        places = chunk.of_tokens(chunk.places)
        own, words = g("Gather", ids, places), array(tables.words)
        summed = self._layers.lookup(words, own)
        if config.structure.position_table:
            summed = g("Add", summed, g("Gather", array(tables.positions), self._positions(ids)))
        if config.type_vocab_size > 1:
            own_segments = g("Gather", segments, places)
            summed = g("Add", summed, g("Gather", array(tables.segments), own_segments))
        elif config.type_vocab_size:
            summed = g("Add", summed, array(tables.segments)[0])
        return self._layers.norm(tables.norm, summed)

    def _positions(self, ids: str) -> str:
        g, chunk = self._graph, self._chunk
        if (padding := self._config.structure.padding_position) is None:
            return g("Mod", chunk.cells, chunk.width)
        # A text can spell the padding token, which takes up no position.
        is_padding = g("Equal", g("Gather", ids, chunk.places), np.int32(padding))
        counted = g("CumSum", g.cast(g("Not", is_padding), np.int64), 1)
        return chunk.of_tokens(g("Where", is_padding, padding, g("Add", counted, padding)))

    def _block(self, block: Block, tokens: str, attention: Attention, first_only: bool) -> str:
        g, config, layers = self._graph, self._config, self._layers

        def kept(rows: str) -> str:
            return g("Gather", rows, self._chunk.firsts) if first_only else rows

        def attended(rows: str) -> Sum:
            scale = np.float32(config.hidden_size // config.num_attention_heads) ** -0.5
            queries = layers.dense(block.query, kept(rows), scale=scale)
            keys, values = layers.dense(block.key, rows), layers.dense(block.value, rows)
            # Unless keys are turned, their bias moves all of a query's scores alike.
            inputs = queries.total(g), keys.total(g) if attention.rotates else keys.products
            attend = attention.for_first if first_only else attention.for_all
            merged = layers.dense(block.merge, attend(*inputs, values.products))
            if values.bias is None:
                return merged
            # Attention's weights sum to 1, so the values' bias passes through it.
            return merged._replace(bias=merged.bias + values.bias @ array(block.merge.kernel))

        if config.structure.norms_first:
            merged = attended(layers.norm(block.attention_norm, tokens))
            states = g("Add", kept(tokens), merged.total(g))
            fed = self._fed(block, layers.norm(block.output_norm, states))
            return g("Add", states, fed.total(g))
        states = layers.norm_of_sum(block.attention_norm, kept(tokens), attended(tokens))
        return layers.norm_of_sum(block.output_norm, states, self._fed(block, states))

    def _fed(self, block: Block, states: str) -> Sum:
        layers = self._layers
        expanded, least = layers.activated(
            self._config.hidden_act, layers.dense(block.expand, states)
        )
        if block.gate is None:
            return layers.dense(block.contract, expanded, least=least)
        gates = layers.dense(block.gate, states).total(self._graph)
        return layers.dense(block.contract, self._graph("Mul", expanded, gates))
