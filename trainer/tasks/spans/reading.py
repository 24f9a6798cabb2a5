"""Cuts texts of any length into the encoder's inputs, and remembers where each token came from."""

from typing import NamedTuple

import tensorflow as tf

from trainer.io.packing import Sequences
from trainer.io.runs import runs
from trainer.tasks.spans.words import Words
from trainer.tokenizers import sequences, windows
from trainer.tokenizers.graph.text import after, before, decode
from trainer.tokenizers.tokenizer import Tokenizer

_NO_LIMIT = 1 << 30


class Reading(NamedTuple):
    """Overlapping windows that cover every token of a batch of texts.

    An input token is a token of one of the `inputs`, which may be special or a question's.
    """

    inputs: Sequences  # [windows, (tokens)]
    rows: tf.Tensor  # [windows], the window's text
    sources: tf.Tensor  # [input tokens], the index among all tokens of the texts; -1 for none
    is_central: tf.Tensor
    """[input tokens], whether this is the window in which the token lies farthest from an edge.

    That holds exactly once for each token of the texts, and in their order.
    """
    size: tf.Tensor  # the number of tokens in the texts

    def spread(self, places: tf.Tensor, values: tf.Tensor) -> tf.RaggedTensor:
        """Returns [windows, (tokens)], with `values` at the texts' tokens `places`, or else 0."""
        by_token = tf.math.unsorted_segment_sum(values, places + 1, self.size + 1)
        return self.inputs.ids.with_values(tf.gather(by_token, self.sources + 1))

    def positions(self, places: tf.Tensor) -> tf.Tensor:
        """Returns where each window has one of the texts' tokens `places`, or 0. A text has one."""
        marks = self.spread(places, tf.ones_like(places))
        starts = tf.gather(marks.row_starts(), marks.value_rowids())
        return tf.reduce_sum(
            marks.with_values(marks.values * (tf.range(tf.size(starts)) - starts)), 1
        )

    def offsets(self, words: Words) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Returns 1 more than the offset of the word that each token opens, and closes, or 0."""
        return self.spread(words.firsts, words.starts + 1), self.spread(words.lasts, words.ends + 1)

    def characters(self, texts: tf.Tensor, words: Words) -> tuple[tf.Tensor, tf.RaggedTensor]:
        """Returns the offset of each window's whole words in its text, and their code points."""
        starts, ends = self.offsets(words)
        limits = tf.maximum(tf.reduce_max(ends, 1) - 1, 0)
        opened = starts.with_values(tf.where(starts.values > 0, starts.values - 1, tf.int32.max))
        origins, points = tf.minimum(tf.reduce_min(opened, 1), limits), decode(texts)
        places, _ = runs(tf.gather(points.row_starts(), self.rows) + origins, limits - origins)
        kept = tf.gather(points.values, places)
        return origins, tf.RaggedTensor.from_row_lengths(kept, limits - origins, validate=False)


def read(
    tokenizer: Tokenizer,
    texts: tf.RaggedTensor,
    max_length: int,
    stride: int | None,
    questions: tf.RaggedTensor | None = None,
) -> Reading:
    """Places the windows.

    Args:
        tokenizer: Gives the special tokens.
        texts: The token ids [rows, (tokens)].
        max_length: The most tokens of an input.
        stride: The distance between the windows' starts, as in `windows.cut`.
        questions: The ids that stand before each window of a row. They must leave it room.
    """
    parts = 1 if questions is None else 2
    room = max_length - tokenizer.overhead(parts)
    room -= 0 if questions is None else questions.row_lengths()
    cut = windows.cut(texts.row_lengths(), room, stride, _NO_LIMIT)
    asked = [] if questions is None else [tf.gather(questions, cut.owners)]
    inputs = sequences.join(tokenizer, [*asked, cut.pieces(texts)], max_length)

    # Two windows share their overlap in the middle.
    is_last = cut.numbers + 1 == tf.gather(cut.counts, cut.owners)
    lows = tf.where(cut.numbers == 0, 0, (cut.starts + before(cut.ends, 0)) // 2)
    highs = tf.where(is_last, cut.ends, after(lows, 0))

    owners = inputs.ids.value_rowids()
    closing = len(tokenizer.vocabulary.template.around(parts)[-1])
    shifts = cut.ends + closing - inputs.ids.row_limits()
    places = tf.range(tf.size(owners)) + tf.gather(shifts, owners)  # in the token's own text

    def between(firsts: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
        return (places >= tf.gather(firsts, owners)) & (places < tf.gather(limits, owners))

    origins = tf.gather(tf.gather(texts.row_starts(), cut.owners), owners)
    sources = tf.where(between(cut.starts, cut.ends), origins + places, -1)
    return Reading(inputs, cut.owners, sources, between(lows, highs), tf.size(texts.values))
