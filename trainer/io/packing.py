"""Packs a batch of token sequences so that the encoder wastes almost no work on padding.

Dense layers read one flat list of tokens. Attention reads a grid in which each row holds several
complete sequences, and is masked so that a token sees only its own sequence.
"""

from typing import NamedTuple

import tensorflow as tf


class Sequences(NamedTuple):
    """Unpadded encoder inputs, special tokens included."""

    ids: tf.RaggedTensor  # [sequences, (tokens)]
    segments: tf.RaggedTensor  # [sequences, (tokens)]


class Packed(NamedTuple):
    """A batch of sequences as a flat list of tokens, with indices for the attention grid."""

    ids: tf.Tensor  # [tokens]
    segments: tf.Tensor  # [tokens]
    positions: tf.Tensor  # [tokens]
    owners: tf.Tensor  # [tokens], the index of the token's sequence; -1 for padding
    cells: tf.Tensor  # [tokens], the token's index in the flattened grid
    grid: tf.Tensor  # [rows, width], the token in each cell
    grid_owners: tf.Tensor  # [rows, width], the sequence in each cell; -1 for none
    firsts: tf.Tensor  # [sequences], each sequence's first token


def pack(sequences: Sequences, least_width: int = 1) -> Packed:
    """Packs non-empty sequences into a grid that is at least `least_width` tokens wide."""
    ids = sequences.ids.with_row_splits_dtype(tf.int32)
    lengths, owners, firsts = ids.row_lengths(), ids.value_rowids(), ids.row_starts()
    tokens = tf.range(tf.size(owners))
    positions = tokens - tf.gather(firsts, owners)

    width = tf.maximum(tf.reduce_max(lengths), least_width)
    cells = tf.gather(_first_cells(lengths, width), owners) + positions
    rows = tf.maximum(tf.reduce_max(cells), -1) // width + 1

    def on_grid(values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.scatter_nd(cells[:, None], values, [rows * width]), [rows, width])

    return Packed(
        ids=ids.values,
        segments=sequences.segments.values,
        positions=positions,
        owners=owners,
        cells=cells,
        grid=on_grid(tokens),
        grid_owners=on_grid(owners + 1) - 1,
        firsts=firsts,
    )


def with_padding(packed: Packed, count: tf.Tensor) -> Packed:
    """Appends `count` tokens that belong to no sequence."""
    fillers = {"ids": 0, "segments": 0, "positions": 0, "owners": -1, "cells": 0}
    return packed._replace(
        **{
            name: tf.pad(getattr(packed, name), [[0, count]], constant_values=filler)
            for name, filler in fillers.items()
        }
    )


def _first_cells(lengths: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """Returns each sequence's first cell, placing the longest first and wrapping to a new row."""

    def place(end: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        room = -end % width
        return end + length + tf.where(length > room, room, 0)

    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    # The leading zero gives the scan something to read in an empty batch.
    ends = tf.scan(place, tf.pad(tf.gather(lengths, order), [[1, 0]]))[1:]
    return tf.gather(ends, tf.math.invert_permutation(order)) - lengths
