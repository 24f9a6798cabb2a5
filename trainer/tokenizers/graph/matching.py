"""Finds given strings in a text: the leftmost first, and the longest of those that start there."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.tables import StringTable, Table
from trainer.tokenizers.graph.text import Text

_MOST_PATTERN_BYTES = 3000
"""With several times this, RE2 runs out of memory for its automaton and logs that at each match."""
_POINTS = 1 << 32


class Matches(NamedTuple):
    numbers: tf.Tensor  # [matches], the index of the string
    firsts: tf.Tensor  # [matches]
    limits: tf.Tensor  # [matches]

    def where(self, mask: tf.Tensor) -> "Matches":
        found = texts.indices(mask)
        return Matches(*(tf.gather(part, found) for part in self))


def matcher(strings: Sequence[str]) -> Callable[[Text], Matches]:
    """Returns a regular expression for a few strings, as it is quicker to trace, or else a trie."""
    is_small = len("".join(strings).encode()) <= _MOST_PATTERN_BYTES
    return _ByPattern(strings) if is_small else _ByTrie(strings)


def literal(text: str) -> str:
    """Returns the RE2 pattern that matches exactly `text`."""
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):X}}}" for c in text)


class _ByPattern:
    def __init__(self, strings: Sequence[str]) -> None:
        self._numbers = StringTable(strings, range(len(strings)))
        # RE2 takes the first alternative that matches, so a string must come before its prefixes.
        self._pattern = "|".join(map(literal, sorted(strings, reverse=True)))

    def __call__(self, text: Text) -> Matches:
        parts, firsts, limits = text.split(self._pattern)
        numbers = self._numbers(parts)
        return Matches(numbers, firsts, limits).where(numbers >= 0)


class _ByTrie:
    def __init__(self, strings: Sequence[str]) -> None:
        children: dict[int, int] = {}
        ends = []
        for string in strings:
            node = 0
            for letter in string:
                node = children.setdefault(node * _POINTS + ord(letter), len(children) + 1)
            ends.append(node)
        numbers = np.full(len(children) + 1, -1, np.int32)
        numbers[ends] = np.arange(len(ends))
        self._children = Table(np.array([*children]), np.array([*children.values()]), 0)
        self._numbers = tf.constant(numbers)
        self._lengths = tf.constant([0, *map(len, strings)])

    def __call__(self, text: Text) -> Matches:
        points, places = tf.cast(text.points, tf.int64), tf.range(tf.size(text.points))

        # A walk starts at every place, and ends at the latest at the `BREAK` after its text.
        def step(
            firsts: tf.Tensor, at: tf.Tensor, nodes: tf.Tensor, best: tf.Tensor
        ) -> list[tf.Tensor]:
            nodes = self._children(nodes * _POINTS + tf.gather(points, at))
            firsts, at, nodes = (texts.kept(part, nodes > 0) for part in (firsts, at, nodes))
            numbers = tf.gather(self._numbers, nodes)
            best = texts.put(best, *(texts.kept(part, numbers >= 0) for part in (firsts, numbers)))
            return [firsts, at + 1, nodes, best]

        best = texts.while_any(
            step, [places, places, tf.zeros_like(points), -tf.ones_like(places)]
        )[3]
        found = Matches(best, places, places + tf.gather(self._lengths, best + 1)).where(best >= 0)
        return found.where(_chain(tf.searchsorted(found.firsts, found.limits)))


def _chain(nexts: tf.Tensor) -> tf.Tensor:
    """Marks 0, `nexts[0]`, `nexts[nexts[0]]` and so on. Each step doubles the chain's length."""
    size = tf.size(nexts)

    def step(new: tf.Tensor, chain: tf.Tensor, jumps: tf.Tensor) -> list[tf.Tensor]:
        chain = tf.concat([chain, new], 0)
        further = tf.gather(jumps, chain)
        return [texts.kept(further, further < size), chain, tf.gather(jumps, jumps)]

    start = [tf.range(tf.minimum(size, 1)), tf.zeros([0], tf.int32), tf.concat([nexts, [size]], 0)]
    return texts.put(tf.zeros_like(nexts), texts.while_any(step, start)[1], 1) > 0
