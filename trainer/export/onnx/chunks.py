"""Runs an encoder on any number of sequences, a few of similar length at a time."""

from collections.abc import Callable

import numpy as np

from trainer.export.onnx.builder import Graph, Typed

CHUNK_CELLS = 256
"""The cells of one chunk's attention grid. Its activations then stay in the processor's cache."""


class Chunk:
    """Some sequences, both as a flat list of real tokens and as a grid with a row for each.

    Attributes:
        graph: The loop's body.
        columns: The numbers of the grid's columns [width].
        is_real: Whether a cell holds a token [sequences, width].
        places: Each cell's index among all tokens of the call [sequences, width].
        grid: Each cell's index among the chunk's tokens. Padding repeats a row's last token.
        cells: Each token's index in the flattened grid [tokens].
        firsts: Each sequence's first token [sequences].
    """

    def __init__(self, graph: Graph, firsts: str, lengths: str, width: str) -> None:
        g = self.graph = graph
        self.width, self.columns = width, g("Range", 0, width, 1)
        lasts = g("Unsqueeze", g("Sub", lengths, 1), [1])
        self.is_real = g("LessOrEqual", self.columns, lasts)
        offsets = g("Min", self.columns, lasts)
        self.places = g("Add", g("Unsqueeze", firsts, [1]), offsets)
        self.firsts = g("CumSum", lengths, 0, exclusive=1)
        self.grid = g("Add", g("Unsqueeze", self.firsts, [1]), offsets)
        self.cells = g("Reshape", g("NonZero", g("Reshape", self.is_real, [-1])), [-1])

    def of_tokens(self, cells: str) -> str:
        """Returns the values [tokens] of the real cells among `cells` [sequences, width]."""
        return self.graph("Gather", self.graph("Reshape", cells, [-1]), self.cells)


def in_chunks(
    g: Graph, firsts: str, tokens: str, size: int, by_token: bool, encode: Callable[[Chunk], str]
) -> str:
    """Applies `encode` to each chunk, in a loop, and returns its rows in the sequences' order.

    Args:
        g: The graph.
        firsts: The index of each sequence's first token, in int64.
        tokens: The number of all tokens, an int64 scalar.
        size: The size of the rows that `encode` returns.
        by_token: Whether it returns a row for each token, rather than for each sequence.
        encode: Adds its nodes to the chunk's graph.
    """
    ends = g("Concat", g("Slice", firsts, [1], [2**62]), g("Unsqueeze", tokens, [0]), axis=0)
    lengths, count = g("Sub", ends, firsts), g("Shape", firsts)
    falling, order = g.several(2, "TopK", lengths, count)

    body = g.inner()
    turn, goes_on, done, parts = map(g.new_name, ("turn", "goes_on", "done", "parts"))
    width = body("Squeeze", body("Gather", falling, done))
    stop = body("Add", done, body("Max", body("Div", CHUNK_CELLS, width), 1))
    own_firsts = body("Gather", firsts, body("Slice", order, done, stop))
    rows = encode(Chunk(body, own_firsts, body("Slice", falling, done, stop), width))
    state = [Typed(goes_on, bool, [1]), Typed(done, np.int64, [1]), Typed(parts, "f", None, True)]
    results = body("Less", stop, count), stop, body("SequenceInsert", parts, rows)
    looped = body.as_proto(
        [Typed(turn, np.int64, []), *state],
        [own._replace(name=name) for own, name in zip(state, results, strict=True)],
    )
    none = g("SequenceConstruct", np.zeros((0, size), np.float32))
    _, parts = g.several(2, "Loop", "", g("Greater", count, 0), [0], none, body=looped)
    rows = g("ConcatFromSequence", parts, axis=0)

    if not by_token:
        return g(
            "Gather", rows, g("ScatterElements", order, order, g("Range", 0, g.size(order), 1))
        )
    # A token has moved as far as its sequence's first token has.
    moved = g("ScatterElements", order, order, g("CumSum", falling, 0, exclusive=1))
    ones = g("Expand", 1, count)
    opens = g("ScatterElements", g("Expand", 0, g("Unsqueeze", tokens, [0])), firsts, ones)
    shifts = g("Gather", g("Sub", moved, firsts), g("Sub", g("CumSum", opens, 0), 1))
    return g("Gather", rows, g("Add", g("Range", 0, tokens, 1), shifts))
