"""Attention within each sequence of a chunk."""

import numpy as np

from trainer.encoders.families.base import EncoderConfig, Pattern
from trainer.export.onnx.builder import Graph, Typed
from trainer.export.onnx.chunks import Chunk

_HIDDEN = -1e9


class Attention:
    """Attention over one chunk. Layers with the same pattern share its indices and its mask.

    Args:
        chunk: The chunk.
        config: The encoder's config.
        pattern: What the layers see.
        relative_bias: The learned bias by distance [buckets, heads], if the family has one.
    """

    def __init__(
        self,
        chunk: Chunk,
        config: EncoderConfig,
        pattern: Pattern,
        relative_bias: np.ndarray | None,
    ) -> None:
        g = self._graph = chunk.graph
        heads, self._hidden = config.num_attention_heads, config.hidden_size
        self._size, head = self._hidden // heads, np.arange(heads)
        # Gathering individual heads moves tokens to and from the grid without a transpose.
        self._on_grid = g("Add", g("Unsqueeze", g("Mul", chunk.grid, heads), [1]), head[:, None])
        cells = g("Unsqueeze", chunk.cells, [1])
        rows, columns = g("Div", cells, chunk.width), g("Mod", cells, chunk.width)
        self._off_grid = g(  # [tokens, heads]
            "Add", g("Mul", g("Add", g("Mul", rows, heads), head), chunk.width), columns
        )
        # [sequences, 1 or heads, 1 or width, width]
        self._mask = g("Unsqueeze", g("Where", chunk.is_real, 0.0, _HIDDEN), [1, 2])
        self._is_padded = None
        """If the mask hides nothing but padding: whether there is any."""
        if pattern.reach is None and relative_bias is None:
            self._is_padded = g("Less", g("Size", chunk.cells), g("Size", chunk.grid))
        else:
            distances = g("Sub", chunk.columns, g("Unsqueeze", chunk.columns, [1]))
        if pattern.reach is not None:
            is_near = g("LessOrEqual", g("Abs", distances), pattern.reach)
            self._mask = g("Add", self._mask, g("Where", is_near, 0.0, _HIDDEN))
        if relative_bias is not None:
            limit = config.most_tokens
            table = relative_bias[config.bucket(np.arange(-limit, limit + 1))].T
            self._mask = g(
                "Add", self._mask, g("Gather", table, g("Add", distances, limit), axis=1)
            )
        self.rotates, self._rotation = bool(pattern.rotary_base), None
        if base := pattern.rotary_base:
            size = self._size
            speeds = 1 / np.float32(base) ** (np.arange(0, size, 2, dtype=np.float32) / size)
            angles = g("Mul", g.cast(g("Unsqueeze", chunk.columns, [1]), np.float32), speeds)
            sines, cosines = g("Sin", angles), g("Cos", angles)
            self._rotation = (  # [width, size]
                g("Concat", cosines, cosines, axis=1),
                g("Concat", g("Neg", sines), sines, axis=1),
            )

    def for_all(self, queries: str, keys: str, values: str) -> str:
        """Returns attention for every token. All are [tokens, hidden]; the queries are scaled."""
        g = self._graph
        mixed = self._attend(self._turned(self._by_head(queries)), keys, values, self._mask)
        kept = g("Gather", g("Reshape", mixed, [-1, self._size]), self._off_grid)
        return g("Reshape", kept, [-1, self._hidden])

    def for_first(self, queries: str, keys: str, values: str) -> str:
        """Returns attention [sequences, hidden] for the `queries` of the first tokens alone."""
        g = self._graph
        # At position 0, the queries are not turned.
        queries = g("Reshape", queries, [0, -1, 1, self._size])
        mixed = self._attend(queries, keys, values, g("Slice", self._mask, [0], [1], [2]))
        return g("Reshape", mixed, [-1, self._hidden])

    def _attend(self, queries: str, keys: str, values: str, mask: str) -> str:
        keys, values = self._turned(self._by_head(keys)), self._by_head(values)

        def mixed(g: Graph, is_masked: bool) -> str:
            scores = g("MatMul", queries, g("Transpose", keys, perm=[0, 1, 3, 2]))
            weights = g("Softmax", g("Add", scores, mask) if is_masked else scores)
            return g("MatMul", weights, values)

        if not self._is_padded:
            return mixed(self._graph, True)
        # A long text is a chunk of its own, and a mask of zeros would cost an eighth of attention.
        branches = {}
        for name, is_masked in (("then_branch", True), ("else_branch", False)):
            inner = self._graph.inner()
            branches[name] = inner.as_proto([], [Typed(mixed(inner, is_masked), np.float32)])
        return self._graph("If", self._is_padded, **branches)

    def _by_head(self, tokens: str) -> str:  # [sequences, heads, width, size]
        g = self._graph
        return g("Gather", g("Reshape", tokens, [-1, self._size]), self._on_grid)

    def _turned(self, grid: str) -> str:
        if not self._rotation:
            return grid
        g, (cosines, sines) = self._graph, self._rotation
        first, second = g.several(2, "Split", grid, axis=3, num_outputs=2)
        across = g("Concat", second, first, axis=3)
        return g("Add", g("Mul", grid, cosines), g("Mul", across, sines))
