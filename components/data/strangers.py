"""Tells strangers: texts with more unknown words than nearly all training texts have.

The measure of "nearly all" is each training text against all the others, which is how a new text
of the same kind would fare. It needs no model, so it works for every task.
"""

import base64
import collections
import heapq
import re
import zlib
from collections.abc import Collection, Sequence

import numpy as np

from components.data.aspects import WORDS_FROM
from schemas.artifacts.reference import Familiarity
from schemas.writing_systems import UNSPACED

MOST_TEXTS = 10_000
"""The size of the sample whose words are known."""
_ORDINARY_SHARE = 0.95
_BITS = 1 << 20
# In a script without spaces, each character counts as a word.
_WORD = re.compile(rf"[^\W\d_{UNSPACED}]+|[{UNSPACED}]")
"""Numbers are left out, since a new order number makes no text strange."""


class TextSample:
    """The distinct texts with the lowest hashes: a uniform sample, whatever their order."""

    def __init__(self, size: int = MOST_TEXTS) -> None:
        self._size, self._texts, self._limit = size, dict[int, str](), 1 << 32

    def add(self, text: str) -> None:
        if (key := zlib.crc32((head := text[:WORDS_FROM].casefold()).encode())) < self._limit:
            self._texts[key] = head
            if len(self._texts) > 2 * self._size:
                self._trim()

    @classmethod
    def merged(cls, parts: Sequence["TextSample"]) -> "TextSample":
        whole = cls()
        whole._limit = min(part._limit for part in parts)
        whole._texts = {k: v for part in parts for k, v in part._texts.items() if k < whole._limit}
        return whole

    @property
    def texts(self) -> list[str]:
        self._trim()
        return list(self._texts.values())

    def _trim(self) -> None:
        if len(self._texts) > self._size:
            *kept, self._limit = heapq.nsmallest(self._size + 1, self._texts)
            self._texts = {key: self._texts[key] for key in kept}


def fit_familiarity(texts: Collection[str]) -> Familiarity:
    """Returns the known words of some distinct texts, and the threshold for a stranger."""
    rows = [{_bit(word) for word in words_of(text)} for text in texts]
    counts = collections.Counter(bit for row in rows for bit in row)
    shares = np.array([sum(counts[bit] == 1 for bit in row) / max(len(row), 1) for row in rows])
    # A text without any known word is a stranger even among a few rows that share none.
    threshold = min(float(np.quantile(shares, _ORDINARY_SHARE, method="higher")), 0.999)
    bits = np.zeros(_BITS, bool)
    bits[list(counts)] = True
    return Familiarity(
        known=base64.b64encode(zlib.compress(np.packbits(bits).tobytes())).decode(),
        threshold=threshold,
        texts=len(rows),
        strangers=int((shares > threshold).sum()),
    )


class KnownWords:
    def __init__(self, stored: Familiarity) -> None:
        packed = zlib.decompress(base64.b64decode(stored.known))
        self._bits, self._threshold = (
            np.unpackbits(np.frombuffer(packed, np.uint8)),
            stored.threshold,
        )

    def unknown(self, text: str) -> list[str]:
        """Returns a text's distinct unknown words."""
        return [word for word in words_of(text) if not self._bits[_bit(word)]]

    def is_stranger(self, text: str) -> bool:
        return len(self.unknown(text)) / max(len(words_of(text)), 1) > self._threshold


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text[:WORDS_FROM].casefold())))


def _bit(word: str) -> int:
    return zlib.crc32(word.encode()) % _BITS
