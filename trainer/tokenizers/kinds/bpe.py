"""Byte-pair encoding (Sennrich et al., 2016): merges the best adjacent pair until none is left."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.characters import BYTE_NAMES
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.pipeline import Cut
from trainer.tokenizers.graph.segments import CHUNK, BySegments
from trainer.tokenizers.graph.tables import Table
from trainer.tokenizers.vocabulary import Vocabulary

_PLACES = 2 * CHUNK
"""A pair's priority is its rank times this, plus its place. So the leftmost of equals is first."""
_NO_MERGE = 1 << 62
_NAMES = ord(max(BYTE_NAMES)) + 1


class Bpe:
    def __init__(self, vocabulary: Vocabulary, ids: Mapping[str, int]) -> None:
        pieces, unknown = vocabulary.word_pieces(), ids[vocabulary.unknown]
        known = [name for name in BYTE_NAMES if name in ids and pieces[ids[name]]]
        letters = np.full(_NAMES + 1, unknown, np.int64)
        letters[list(map(ord, known))] = [ids[name] for name in known]
        self._letters, self._edge = tf.constant(letters), len(pieces)

        names = " ".join(vocabulary.merges).split(" ") if vocabulary.merges else []
        lefts, rights = np.array([ids[name] for name in names], np.int64).reshape(-1, 2).T
        self._ranks = Table(self._key(lefts, rights), np.arange(len(lefts)) * _PLACES, _NO_MERGE)
        merged = [ids[merge.replace(" ", "")] for merge in vocabulary.merges]
        self._merged = tf.constant(np.array([*merged, 0], np.int64))

        # No UTF-8 holds the bytes C0, C1, or F5 and above.
        lacking = set(BYTE_NAMES[:0xC0] + BYTE_NAMES[0xC2:0xF5]).difference(known)
        self._is_kept = None
        if lacking and vocabulary.missing_bytes == "dropped":
            self._is_kept = [chr(point) not in lacking for point in range(_NAMES + 1)]
        # Dropped bytes take no room in a segment, so any number of them may lie within one.
        self.reach = texts.LONGEST_RUN + 1 if self._is_kept is None else None
        fused = unknown if lacking and vocabulary.missing_bytes == "fused" else None
        self._segments = BySegments(pieces, self._merge, fused)

    def __call__(self, words: tf.RaggedTensor) -> Cut:
        if self._is_kept is None:
            return self._segments(words)
        kept = texts.indices(tf.gather(self._is_kept, tf.minimum(words.values, _NAMES)))
        splits, words_before = tf.unique(tf.searchsorted(kept, words.row_splits))
        cut = self._segments(texts.ragged(tf.gather(words.values, kept), splits))
        firsts, lasts = tf.gather(kept, cut.firsts), tf.gather(kept, cut.limits - 1)
        return Cut(cut.ids, tf.gather(cut.splits, words_before), firsts, lasts + 1)

    def _key(self, lefts: tf.Tensor, rights: tf.Tensor) -> tf.Tensor:
        return lefts * (self._edge + 1) + rights

    def _merge(self, segments: tf.RaggedTensor) -> tf.Tensor:
        """Makes one merge in every segment at each step. The tokens form a doubly linked list."""
        lengths, size = segments.row_lengths(), tf.size(segments.values)
        _, owners = runs(lengths, lengths)
        # One more place stands beyond both ends of every segment.
        owners = tf.concat([owners, [tf.size(lengths)]], 0)
        ids = tf.gather(self._letters, tf.minimum(segments.values, _NAMES))
        ids = tf.pad(ids, [[0, 1]], constant_values=self._edge)
        places = tf.range(tf.cast(size + 1, tf.int64))
        nexts = tf.where(texts.after(owners, -1) == owners, places + 1, places[-1])
        previous = tf.where(texts.before(owners, -1) == owners, places - 1, places[-1])

        def priorities(ids: tf.Tensor, lefts: tf.Tensor, rights: tf.Tensor) -> tf.Tensor:
            return self._ranks(self._key(tf.gather(ids, lefts), tf.gather(ids, rights))) + lefts

        def best(queue: tf.Tensor) -> tf.Tensor:
            least = tf.math.segment_min(queue, owners)
            return texts.kept(least, least < _NO_MERGE)

        def step(*state: tf.Tensor) -> list[tf.Tensor]:
            chosen, queue, ids, nexts, previous = state
            lefts, merged = chosen % _PLACES, tf.gather(self._merged, chosen // _PLACES)
            rights = tf.gather(nexts, lefts)
            befores, afters = tf.gather(previous, lefts), tf.gather(nexts, rights)
            new = tf.concat([merged, -tf.ones_like(merged)], 0)
            ids = texts.put(ids, tf.concat([lefts, rights], 0), new)
            changed = tf.concat([befores, lefts, rights], 0)
            queue = texts.put(
                queue, changed, priorities(ids, changed, tf.concat([lefts, afters, rights], 0))
            )
            links = texts.put(nexts, lefts, afters), texts.put(previous, afters, lefts)
            return [best(queue), queue, ids, *links]

        queue = priorities(ids, places, nexts)
        ids = texts.while_any(step, [best(queue), queue, ids, nexts, previous])[2]
        return tf.cast(ids[:-1], tf.int32)
