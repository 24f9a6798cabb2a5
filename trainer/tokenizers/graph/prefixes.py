"""Finds how much of a long text must be tokenised to get its first tokens exactly.

Every stage of a tokenizer is local: cutting a text changes only the tokens near the cut. Nearness
is counted in letters, which here are the normalised characters other than white space, because a
normaliser or an added token may drop any amount of the others. So a prefix is long enough once
`reach` letters follow the last token that is wanted. Until then, it grows.
"""

from collections.abc import Callable

import tensorflow as tf

from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.vocabulary import Vocabulary

_BYTES_A_TOKEN, _BYTES_A_LETTER = 8, 4
"""Generous guesses, so that the first prefix is nearly always long enough."""
_GROWTH = 8
_MOST_EXPANSION = 18
"""The most characters that a Unicode form makes of one."""


def reach(vocabulary: Vocabulary, cutter_reach: int) -> int:
    """Returns how many letters before a cut it can change, given that figure for the last stage."""
    steps = vocabulary.normalisers
    patterns = [step["pattern"].get("String", "") for step in steps if step["type"] == "Replace"]
    added = max(len(token.content) for token in vocabulary.added_tokens)
    clusters = sum(step["type"].startswith("NF") for step in steps)
    matched = _MOST_EXPANSION * (1 + added + sum(map(len, patterns)))
    return cutter_reach + clusters * texts.LONGEST_RUN + matched


def shortened(
    strings: tf.Tensor,
    count: tf.Tensor,
    letters: int,
    letters_after: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """Returns a prefix of each string that has the same first `count` tokens.

    Args:
        strings: The raw texts.
        count: How many tokens are wanted of each.
        letters: The tokenizer's `reach`.
        letters_after: Tokenises texts, and counts the letters after the token numbered `count`.
    """
    lengths = tf.strings.length(strings)

    def worth_cutting(rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        # A prefix is tokenised twice, so cutting off less than half would gain nothing.
        return texts.kept(rows, tf.gather(lengths, rows) // 2 > size)

    def step(rows: tf.Tensor, size: tf.Tensor, kept: tf.Tensor) -> list[tf.Tensor]:
        heads = tf.strings.substr(tf.gather(strings, rows), 0, size)
        is_enough = letters_after(heads, count) >= letters
        done = texts.kept(rows, is_enough)
        kept = texts.put(kept, done, tf.fill(tf.shape(done), size))
        larger = tf.minimum(size, tf.int32.max // _GROWTH) * _GROWTH
        return [worth_cutting(texts.kept(rows, ~is_enough), larger), larger, kept]

    size = _BYTES_A_TOKEN * count + _BYTES_A_LETTER * letters
    start = [worth_cutting(tf.range(tf.size(strings)), size), size, lengths]
    shapes = [tf.TensorShape(shape) for shape in ([None], [], [None])]
    *_, kept = tf.while_loop(
        lambda rows, *_: tf.size(rows) > 0, step, start, shapes, parallel_iterations=1
    )
    return tf.strings.substr(strings, tf.zeros_like(kept), kept)
