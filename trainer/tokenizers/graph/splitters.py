"""Splits normalised text into words, which no token crosses."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers import characters, unicode_data
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.tables import classes
from trainer.tokenizers.graph.text import BREAK, Text
from trainer.tokenizers.vocabulary import Splitting

_SPACE, _FIRST, _SECOND, _BEYOND = 1, 2, 3, 4
"""The classes of characters: white space, the rule's own two, and points beyond Unicode."""
_CLASSES = {
    "bert": [unicode_data.PUNCTUATION],
    "words": [unicode_data.WORD],
    "bytes": [unicode_data.LETTER, unicode_data.NUMBER],
}
_CONTRACTIONS = ("s", "t", "m", "d", "re", "ve", "ll")


class Words(NamedTuple):
    letters: Text
    splits: tf.Tensor  # [words + 1]


class Splitter:
    """Splits by a vocabulary's rule. An added token is a word of one point."""

    def __init__(self, splitting: Splitting) -> None:
        self._rule, self._prefix_space = splitting.rule, splitting.prefix_space
        self._marker = ord(splitting.marker) if splitting.marker else None
        self._classes = classes(unicode_data.SPACE, *_CLASSES.get(self._rule, ()), beyond=_BEYOND)

    def __call__(self, text: Text) -> Words:
        if self._rule == "bytes":
            text, opens = self._as_gpt2(text)
        elif self._marker:
            text, opens = self._at_markers(text, self._marker)
        else:
            text, opens = self._at_spaces(text)
        kept = texts.indices(text.points != BREAK)
        return Words(text.take(kept), texts.row_splits(tf.gather(opens, kept)))

    def _at_spaces(self, text: Text) -> tuple[Text, tf.Tensor]:
        kinds = self._classes(text.points)
        opens = (kinds != texts.before(kinds, _BEYOND)) | (kinds == _BEYOND)
        if self._rule == "bert":
            opens |= kinds == _FIRST
        return text._replace(points=tf.where(kinds == _SPACE, BREAK, text.points)), opens

    def _at_markers(self, text: Text, marker: int) -> tuple[Text, tf.Tensor]:
        if self._rule == "spaces":
            text, _ = self._at_spaces(text)
        else:
            is_space = text.points == ord(" ")
            text = Text(
                tf.where(is_space, marker, text.points),
                tf.where(is_space, text.ends, text.starts),
                text.ends,
            )
        text = self._with_prefix(text, marker)
        is_beyond = text.points >= BREAK
        return text, (text.points == marker) | is_beyond | texts.before(is_beyond, True)

    def _as_gpt2(self, text: Text) -> tuple[Text, tf.Tensor]:
        """Splits into contractions and runs of one class. A run takes one space before it."""
        text = self._with_prefix(text, ord(" "))
        points, kinds = text.points, self._classes(text.points)
        following = texts.after(kinds, _BEYOND)
        is_last_space = (kinds == _SPACE) & (following != _SPACE) & (following != _BEYOND)
        leads = is_last_space & (points == ord(" "))
        opens = (kinds != texts.before(kinds, _BEYOND)) | (kinds == _BEYOND) | is_last_space
        opens &= ~texts.before(leads, False)

        quotes = texts.indices(opens & (points == ord("'")))
        padded = tf.pad(points, [[0, 1]])
        next_two = texts.encode(
            tf.reshape(tf.gather(padded, quotes[:, None] + [1, 2]), [-1]),
            2 * tf.range(tf.size(quotes) + 1),
        )
        rest = tf.strings.regex_replace(next_two, f"^({'|'.join(_CONTRACTIONS)})", "")
        sizes = tf.strings.length(next_two) - tf.strings.length(rest)
        found = texts.indices(sizes > 0)
        firsts = tf.gather(quotes, found) + 1
        opens = texts.put(tf.cast(opens, tf.int32), firsts, 0)
        opens = texts.put(opens, firsts + tf.gather(sizes, found), 1)

        # A token's span leaves out the space that leads it.
        text, positions, owners = _as_bytes(
            text._replace(starts=tf.where(leads, text.ends, text.starts))
        )
        return text, (positions == 0) & (tf.gather(opens, owners) > 0)

    def _with_prefix(self, text: Text, space: int) -> Text:
        if not self._prefix_space:
            return text
        is_beyond = text.points >= BREAK
        is_first = texts.before(is_beyond, True) & ~is_beyond
        return text.prefixed(is_first & (text.points != space), space)


def _as_bytes(text: Text) -> tuple[Text, tf.Tensor, tf.Tensor]:
    """Spells each point as its UTF-8 bytes. Also returns each byte's position and character."""
    sizes = texts.utf8_sizes(text.points)
    sizes = tf.where(sizes > 4, 1, sizes)
    positions, owners = runs(tf.zeros_like(sizes), sizes)
    text, sizes = text.take(owners), tf.gather(sizes, owners)
    bits = tf.bitwise.right_shift(text.points, 6 * (sizes - 1 - positions))
    leading = bits + tf.gather([0, 0, 0xC0, 0xE0, 0xF0], sizes)
    values = tf.where(positions == 0, leading, tf.bitwise.bitwise_and(bits, 0x3F) + 0x80)
    names = np.array(characters.code_points(characters.BYTE_NAMES))
    points = tf.where(values < BREAK, tf.gather(names, tf.minimum(values, 0xFF)), values)
    return text._replace(points=points), positions, owners
