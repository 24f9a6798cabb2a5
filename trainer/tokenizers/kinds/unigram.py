"""SentencePiece's unigram model (Kudo, 2018): the likeliest cut, by the Viterbi algorithm.

TensorFlow Text's SentencePiece adds scores in float32, and so breaks ties unlike `tokenizers`,
which uses float64 as this does.
"""

from collections.abc import Mapping

import numpy as np
import orjson
import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.characters import code_points, listed, members
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.pipeline import Cut
from trainer.tokenizers.graph.segments import BySegments
from trainer.tokenizers.graph.tables import Ranges, Table
from trainer.tokenizers.vocabulary import Vocabulary

_UNKNOWN_PENALTY = 10.0
"""An unknown letter scores this much below the rarest piece."""
_IMPOSSIBLE = -1e30
_NONCHARACTERS = " ".join(["FDD0-FDEF", *(f"{n:X}FFFE-{n:X}FFFF" for n in range(17))])
_PRIVATE = 0x10FFFD
"""The last private-use character. It and those just before it are in no vocabulary."""


class Unigram:
    reach = texts.LONGEST_RUN + 1

    def __init__(self, vocabulary: Vocabulary, ids: Mapping[str, int]) -> None:
        pieces, self._unknown = vocabulary.word_pieces(), ids[vocabulary.unknown]
        self._stand_ins, pieces = _without_noncharacters(pieces)
        lengths = np.fromiter(map(len, pieces), np.int64)
        known = np.flatnonzero(lengths)
        # A string's 64-bit hash is the sum of its letters, each times a factor for its distance
        # from the end. So one cumulative sum hashes all the strings that end at a letter.
        self._width, ends = int(lengths.max()), np.cumsum(lengths)
        self._factors = np.random.RandomState(0).randint(-(2**63), 2**63, self._width, np.int64) | 1
        distances = np.repeat(ends, lengths) - np.arange(ends[-1]) - 1
        terms = (code_points("".join(pieces)) + 1) * self._factors[distances]
        hashes = np.add.reduceat(terms, (ends - lengths)[known])
        self._ids = Table(hashes, known.astype(np.int32), len(pieces))

        scores = _as_the_library_reads(vocabulary.scores)
        self._absent, self._unknown_score = len(pieces), scores[known].min() - _UNKNOWN_PENALTY
        self._scores = tf.constant(np.append(scores, _IMPOSSIBLE))
        self._segments = BySegments(pieces, self._likeliest, self._unknown)

    def __call__(self, words: tf.RaggedTensor) -> Cut:
        stand_ins = self._stand_ins(words.values)
        words = words.with_values(tf.where(stand_ins > 0, stand_ins, words.values))
        return self._segments(words, _may_tie(words))

    def _likeliest(self, segments: tf.RaggedTensor) -> tf.Tensor:
        lengths, size = segments.row_lengths(), tf.size(segments.values)
        positions, _ = runs(tf.zeros_like(lengths), lengths)
        # Each [letters, width]. Column `n` is about the string of n + 1 letters that ends here.
        reach = tf.range(self._width)
        firsts = tf.maximum(tf.range(size)[:, None] - reach, 0)
        terms = tf.gather(tf.cast(segments.values + 1, tf.int64), firsts) * self._factors
        hashes = tf.where(reach <= positions[:, None], tf.cumsum(terms, 1), 0)
        ids = tf.reshape(self._ids(tf.reshape(hashes, [-1])), [-1, self._width])
        is_unknown = (ids == self._absent) & (reach == 0)
        scores = tf.where(is_unknown, self._unknown_score, tf.gather(self._scores, ids))

        totals = tf.gather(self._best_before(scores, firsts, positions), firsts) + scores
        # Of equally likely pieces, the longest wins.
        is_best = totals == tf.reduce_max(totals, 1, keepdims=True)
        choices = tf.reduce_max(tf.where(is_best, reach, 0), 1)
        lasts = _trace_back(segments.row_limits() - 1, choices, positions)
        choices = tf.gather(choices, lasts)
        ids = tf.gather_nd(ids, tf.stack([lasts, choices], 1))
        ids = tf.where(ids == self._absent, self._unknown, ids)
        return texts.put(tf.fill([size], -1), lasts - choices, ids)

    def _best_before(self, scores: tf.Tensor, firsts: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        """Returns, for each letter, the best score of its segment's letters before it."""
        goes_on = texts.after(positions, 0) > 0

        def step(letters: tf.Tensor, best: tf.Tensor) -> list[tf.Tensor]:
            totals = tf.gather(best, tf.gather(firsts, letters)) + tf.gather(scores, letters)
            letters += 1
            best = texts.put(best, letters, tf.reduce_max(totals, 1))
            return [texts.kept(letters, tf.gather(goes_on, letters)), best]

        start = [texts.indices(goes_on & (positions == 0)), tf.zeros_like(positions, tf.float64)]
        return texts.while_any(step, start)[1]


def _as_the_library_reads(scores: list[float]) -> np.ndarray:
    """Returns the scores as `tokenizers` has them after reading them from a `tokenizer.json`.

    Its parser rounds a number's digits to a float64 and then divides them by a power of ten. That
    can be off in the last bit, which decides between cuts that are otherwise equally likely.
    """
    written = [own.partition(b".") for own in orjson.dumps(scores)[1:-1].split(b",")]
    return np.array(
        [
            float(whole + fraction) / 10.0 ** len(fraction) if fraction.isdigit() else score
            for (whole, _, fraction), score in zip(written, scores, strict=True)
        ]
    )


def _without_noncharacters(pieces: list[str]) -> tuple[Ranges, list[str]]:
    """Gives noncharacters private stand-ins, as TensorFlow's strings would turn them into U+FFFD.

    Returns each character's stand-in or 0, and the respelt pieces. XLM-RoBERTa has such a piece.
    """
    stand_ins, spelt = np.where(members(_NONCHARACTERS), _PRIVATE, 0), "".join(pieces)
    used = [letter for letter in listed(_NONCHARACTERS) if letter in spelt]
    for private, letter in enumerate(used, _PRIVATE - len(used)):
        stand_ins[ord(letter)], stand_ins[private] = private, _PRIVATE
        pieces = [piece.replace(letter, chr(private)) for piece in pieces]
    return Ranges(stand_ins, 0), pieces


def _may_tie(words: tf.RaggedTensor) -> tf.Tensor:
    """Marks the letters of each word that repeats itself, as in `A+++++` or `hahaha`.

    Such a run can be cut into the same pieces in several orders, and rounding decides between
    them. So the scores must be summed from the start of the word, as `tokenizers` does.
    """
    points, lengths = words.values, words.row_lengths()
    echoes = points == texts.before(points, -1, 2)
    repeats = echoes & (texts.before(echoes, False) | (points == texts.before(points, -1)))
    _, owners = runs(lengths, lengths)
    has_run = texts.put(tf.zeros_like(lengths), texts.kept(owners, repeats), 1) > 0
    return tf.gather(has_run & (lengths <= texts.LONGEST_RUN), owners)


def _trace_back(lasts: tf.Tensor, choices: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Returns the last letter of each token on the best paths, from those of the segments."""
    earlier = tf.where(choices < positions, tf.range(tf.size(choices)) - choices - 1, -1)

    def step(letters: tf.Tensor, is_last: tf.Tensor) -> list[tf.Tensor]:
        following = tf.gather(earlier, letters)
        return [texts.kept(following, following >= 0), texts.put(is_last, letters, 1)]

    return texts.indices(texts.while_any(step, [lasts, tf.zeros_like(choices)])[1] > 0)
