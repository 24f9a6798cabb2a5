"""Runs an algorithm with a loop, such as BPE, on short and distinct segments of words.

A word is first cut between any two letters that no piece has side by side, which changes no
token. Each distinct segment is then cut once, in chunks that bound the memory.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.characters import code_points
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.pipeline import Cut

CHUNK = 1 << 16
"""About how many letters the algorithm gets at once."""
_SPREAD = 1_000_003

Algorithm = Callable[[tf.RaggedTensor], tf.Tensor]
"""Takes segments [segments, (letters)]. Returns a token's id at its first letter, else -1."""


class BySegments:
    """Cuts words with `algorithm`. A run of the id `fused` within a word becomes one token."""

    def __init__(self, pieces: Sequence[str], algorithm: Algorithm, fused: int | None) -> None:
        points = code_points("".join(pieces)).astype(np.int64)
        is_inner = np.ones(len(points) + 1, bool)
        is_inner[np.cumsum(np.fromiter(map(len, pieces), np.int64))] = False
        # A table of hashes. A collision only misses a cut.
        self._size = 4 * len(pieces) + 4093
        adjacent = np.zeros(self._size, bool)
        adjacent[((points[:-1] * _SPREAD + points[1:]) % self._size)[is_inner[1:-1]]] = True
        self._adjacent, self._algorithm, self._fused = tf.constant(adjacent), algorithm, fused

    def __call__(self, words: tf.RaggedTensor, joined: tf.Tensor | None = None) -> Cut:
        """Cuts `words`. A letter for which `joined` holds starts no segment within its word."""
        points, size = tf.cast(words.values, tf.int64), tf.size(words.values)
        pairs = (tf.roll(points, 1, 0) * _SPREAD + points) % self._size
        opens_word = texts.put(tf.zeros_like(words.values), words.row_starts(), 1) > 0
        is_inner = tf.gather(self._adjacent, pairs)
        is_inner = is_inner if joined is None else is_inner | joined
        splits = texts.row_splits(texts.limited(opens_word | ~is_inner))

        strings, copies = tf.unique(texts.encode(words.values, splits))
        distinct = texts.decode(strings)
        places, _ = runs(tf.gather(distinct.row_splits, copies), splits[1:] - splits[:-1])
        ids = tf.gather(self._in_chunks(distinct), places)

        opens = ids >= 0
        if self._fused is not None:
            is_fused = ids == self._fused
            opens &= opens_word | ~(is_fused & texts.before(is_fused, False))
        firsts = texts.indices(opens)
        return Cut(
            ids=tf.gather(ids, firsts),
            splits=tf.searchsorted(firsts, words.row_splits),
            firsts=firsts,
            limits=tf.concat([firsts, [size]], 0)[1:],
        )

    def _in_chunks(self, segments: tf.RaggedTensor) -> tf.Tensor:
        splits = segments.row_splits
        count = splits[-1] // CHUNK + 1
        edges = tf.searchsorted(splits[:-1], tf.range(count + 1) * CHUNK)

        def step(number: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            own = splits[edges[number] : edges[number + 1] + 1]
            chunk = texts.ragged(segments.values[own[0] : own[-1]], own - own[0])
            return number + 1, done.write(number, self._algorithm(chunk))

        start = tf.TensorArray(tf.int32, count, infer_shape=False, element_shape=[None])
        _, done = tf.while_loop(lambda n, _: n < count, step, (0, start), parallel_iterations=1)
        return done.concat()
