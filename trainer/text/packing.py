"""Lays a batch of token sequences out so that the encoder spends nothing on padding.

Dense layers read one flat list of tokens. Attention reads a grid whose rows each hold several whole
sequences, and is masked so that a token sees only its own sequence.
"""

from typing import NamedTuple

import tensorflow as tf


class Sequences(NamedTuple):
    """Unpadded encoder inputs, special tokens included."""

    ids: tf.RaggedTensor  # [sequences, (tokens)]
    segments: tf.RaggedTensor  # [sequences, (tokens)]


class Capacity(NamedTuple):
    """Fixed sizes for a packed batch, as XLA and TPUs need. What a batch leaves free is filler."""

    sequences: int
    tokens: int
    rows: int
    width: int


class Packed(NamedTuple):
    ids: tf.Tensor  # [tokens]
    segments: tf.Tensor  # [tokens]
    positions: tf.Tensor  # [tokens]
    owners: tf.Tensor  # [tokens], the token's sequence; -1 for filler
    cells: tf.Tensor  # [tokens], the token's place in the flattened grid
    grid: tf.Tensor  # [rows, width], the token in each cell
    grid_owners: tf.Tensor  # [rows, width], the sequence in each cell; -1 for none
    firsts: tf.Tensor  # [sequences], each sequence's first token


def pack(sequences: Sequences, capacity: Capacity | None = None) -> Packed:
    """Packs `sequences`, none of them empty. A batch beyond `capacity` raises an error."""
    ids = sequences.ids.with_row_splits_dtype(tf.int32)
    lengths, owners, firsts = ids.row_lengths(), ids.value_rowids(), ids.row_starts()
    tokens = tf.range(tf.size(owners))
    positions = tokens - tf.gather(firsts, owners)

    width = capacity.width if capacity else tf.maximum(tf.reduce_max(lengths), 1)
    cells = tf.gather(_first_cells(lengths, width), owners) + positions
    rows = capacity.rows if capacity else tf.maximum(tf.reduce_max(cells), -1) // width + 1

    def on_grid(values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.scatter_nd(cells[:, None], values, [rows * width]), [rows, width])

    packed = Packed(
        ids=ids.values,
        segments=sequences.segments.values,
        positions=positions,
        owners=owners,
        cells=cells,
        grid=on_grid(tokens),
        grid_owners=on_grid(owners + 1) - 1,
        firsts=firsts,
    )
    if capacity is None:
        return packed
    message = "A sequence is longer than the rows of the packed batch."
    with tf.control_dependencies([tf.debugging.assert_less_equal(lengths, width, message)]):
        return _with_filler(packed, capacity.tokens, capacity.sequences)


def _first_cells(lengths: tf.Tensor, width: tf.Tensor | int) -> tf.Tensor:
    """Places sequences longest first, opening a new row whenever the next one does not fit."""

    def place(end: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        room = -end % width
        return end + length + tf.where(length > room, room, 0)

    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    # The leading zero gives the scan something to read in an empty batch.
    ends = tf.scan(place, tf.pad(tf.gather(lengths, order), [[1, 0]]))[1:]
    return tf.gather(ends, tf.math.invert_permutation(order)) - lengths


def _with_filler(packed: Packed, tokens: int, sequences: int) -> Packed:
    def fill(values: tf.Tensor, size: int, filler: int = 0) -> tf.Tensor:
        padded = tf.pad(values, [[0, size - tf.size(values)]], constant_values=filler)
        return tf.ensure_shape(padded, [size])

    return packed._replace(
        ids=fill(packed.ids, tokens),
        segments=fill(packed.segments, tokens),
        positions=fill(packed.positions, tokens),
        owners=fill(packed.owners, tokens, -1),
        cells=fill(packed.cells, tokens),
        firsts=fill(packed.firsts, sequences),
    )
