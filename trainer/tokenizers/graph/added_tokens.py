"""Finds added tokens in a text, and replaces each by one point that later stages leave alone."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from trainer.tokenizers import characters, unicode_data
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.matching import matcher
from trainer.tokenizers.graph.tables import Ranges, Table
from trainer.tokenizers.graph.text import FIRST_ADDED, Text
from trainer.tokenizers.vocabulary import AddedToken


class AddedTokens:
    """Takes the leftmost match first, and the longest of those that start together."""

    def __init__(self, tokens: Mapping[str, AddedToken], ids: Mapping[str, int]) -> None:
        """Takes the tokens by how they are spelt at this stage, and each piece's id."""
        self._tokens = list(tokens.values())
        self._points = [FIRST_ADDED + ids[token.content] for token in self._tokens]
        self._find = matcher(list(tokens))
        if self._any("single_word"):
            self._is_word = Ranges(characters.members(unicode_data.WORD), False)
        points = np.array(self._points)
        self._takers = {
            flag: Table(points, np.array([getattr(t, flag) for t in self._tokens]), False)
            for flag in filter(self._any, ("lstrip", "rstrip"))
        }
        if self._takers:
            self._is_space = Ranges(characters.members(unicode_data.SPACE), False)

    def __call__(self, text: Text) -> Text:
        found = self._find(text)
        if self._any("single_word"):
            is_word = tf.concat([[False], self._is_word(text.points), [False]], 0)
            touches = tf.gather(is_word, found.firsts) | tf.gather(is_word, found.limits + 1)
            stands_alone = tf.gather([token.single_word for token in self._tokens], found.numbers)
            found = found.where(~(touches & stands_alone))
        points = tf.gather(self._points, found.numbers)
        new = texts.ragged(points, tf.range(tf.size(points) + 1))
        text = text.replace(found.firsts, found.limits, new)
        return self._stripped(text) if self._takers else text

    def _stripped(self, text: Text) -> Text:
        """Drops the white space beside the tokens that take it in."""
        is_space = self._is_space(text.points)
        is_kept = ~is_space
        is_left = tf.ones_like(is_space)
        for flag, takers in self._takers.items():
            beside = texts.nearest(text.points, is_kept, 0, later=flag == "lstrip")
            is_left &= ~takers(tf.cast(beside, tf.int64))
        return text.take(texts.indices(is_kept | is_left))

    def _any(self, flag: str) -> bool:
        return any(getattr(token, flag) for token in self._tokens)
