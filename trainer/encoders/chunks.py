"""Encodes any number of sequences in bounded memory."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from trainer.io.packing import Packed, Sequences, pack
from trainer.io.runs import runs
from trainer.io.stand_ins import replaceable

CHUNK_TOKENS = 1024
_CHUNKS_AT_ONCE = 2
"""A second chunk keeps the cores busy while the first runs an operation too small to parallelise.
"""


@replaceable
def in_chunks(
    encode: Callable[..., tf.Tensor], sequences: Sequences, width: int, *extras: Any
) -> tf.Tensor:
    """Applies `encode` to chunks of about `CHUNK_TOKENS` tokens.

    Each chunk holds sequences of similar length, which leaves little of the attention grid empty.

    Args:
        encode: Takes a `Packed` chunk and its rows of each of `extras`, and returns a row for each
            sequence.
        sequences: The sequences to encode.
        width: The size of the rows that `encode` returns.
        *extras: Tensors with one row for each sequence.

    Returns:
        A float32 tensor [sequences, width], in the order of `sequences`.
    """
    rows, order = _longest_first(encode, sequences, width, *extras)
    return tf.gather(rows, tf.math.invert_permutation(order))


@replaceable
def tokens_in_chunks(
    encode: Callable[[Packed], tf.Tensor], sequences: Sequences, width: int
) -> tf.Tensor:  # [tokens, width]
    """Like `in_chunks`, for an `encode` that returns a row for each token."""
    rows, order = _longest_first(encode, sequences, width)
    lengths = tf.cast(sequences.ids.row_lengths(), tf.int32)
    firsts = tf.cumsum(tf.gather(lengths, order), exclusive=True)
    return tf.gather(rows, runs(tf.gather(firsts, tf.math.invert_permutation(order)), lengths)[0])


def _longest_first(
    encode: Callable[..., tf.Tensor], sequences: Sequences, width: int, *extras: Any
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the rows of all chunks, and the order of the sequences in them."""
    lengths = tf.cast(sequences.ids.row_lengths(), tf.int32)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    ends = tf.cumsum(tf.gather(lengths, order))
    starts = ends - tf.gather(lengths, order)

    def step(done: tf.Tensor, chunks: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        fitting = tf.searchsorted(ends, [starts[done] + CHUNK_TOKENS], side="right")[0]
        stop = tf.maximum(fitting, done + 1)
        ids, segments, *rest = (tf.gather(part, order[done:stop]) for part in (*sequences, *extras))
        rows = encode(pack(Sequences(ids, segments)), *rest)
        return stop, chunks.write(chunks.size(), tf.cast(rows, tf.float32))

    chunks = tf.TensorArray(
        tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, width]
    )
    first = (tf.constant(0), chunks.write(0, tf.zeros([0, width])))
    _, chunks = tf.while_loop(
        lambda done, _: done < tf.size(order), step, first, parallel_iterations=_CHUNKS_AT_ONCE
    )
    return chunks.concat(), order
