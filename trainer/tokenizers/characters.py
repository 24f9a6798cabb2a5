"""Classes of characters, and the normalisers that change one character at a time, as tables.

The tables follow the `tokenizers` library. Python's own Unicode data changes from release to
release, and TensorFlow Text's normaliser folds characters that BERT keeps (`µ`, `…`, `ß`).
"""

import functools
import itertools
import sys
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from tokenizers.normalizers import BertNormalizer

from trainer.tokenizers import unicode_data
from trainer.tokenizers.vocabulary import Normalisation

PAGE = 256
POINTS = sys.maxunicode + 1
SAME = -1
"""In a replacement, this stands for the character that is replaced."""
KEPT, DROPPED, SPACED = range(3)
"""The entries that every `Replacements` starts with. The last puts a space on each side."""
_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = itertools.count(0x100)
BYTE_NAMES = "".join(chr(n if n in _PRINTABLE else next(_STAND_INS)) for n in range(0x100))
"""The character that stands for each byte in the pieces of a byte-level vocabulary."""


def members(ranges: str) -> np.ndarray:
    """Returns whether each code point is in one of the classes of `unicode_data`."""
    found = np.zeros(POINTS, bool)
    for item in ranges.split():
        first, _, last = item.partition("-")
        found[int(first, 16) : int(last or first, 16) + 1] = True
    return found


def listed(ranges: str) -> list[str]:
    """Returns the characters in one of the classes of `unicode_data`."""
    return list(map(chr, np.flatnonzero(members(ranges)).tolist()))


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


class Replacements(NamedTuple):
    """Code point `c` becomes `points[starts[e]:starts[e + 1]]`, where `e` is `entries[c]`."""

    entries: np.ndarray
    starts: np.ndarray
    points: np.ndarray


def replacements(changes: Mapping[str, str], entries: np.ndarray | None = None) -> Replacements:
    """Returns the tables for `changes`. Entry `SPACED + n` belongs to the nth, counted from 1.

    Args:
        changes: The replacement of each character. A longer key only gets an entry.
        entries: `KEPT`, `DROPPED` or `SPACED` for the other code points. By default all are kept.
    """
    entries = np.zeros(POINTS, np.int32) if entries is None else entries.astype(np.int32)
    single = {ord(key): n for n, key in enumerate(changes, SPACED + 1) if len(key) == 1}
    entries[list(single)] = list(single.values())
    starts = np.cumsum([0, 1, 0, 3, *map(len, changes.values())], dtype=np.int32)
    common = np.array([SAME, ord(" "), SAME, ord(" ")], np.int32)
    return Replacements(entries, starts, np.append(common, code_points("".join(changes.values()))))


@functools.cache
def lower_case() -> dict[str, str]:
    """Returns the lower case of every character that has one."""
    pairs = (item.split(":") for item in unicode_data.LOWER_CASE.split())
    return {chr(int(a, 16)): "".join(chr(int(b, 16)) for b in rest) for a, *rest in pairs}


def bert_changes(
    normalisation: Normalisation, clean_text: bool = True
) -> tuple[dict[str, str], np.ndarray]:
    """Returns the arguments of `replacements` for BERT's normaliser."""
    entries = np.zeros(POINTS, np.int8)
    changes = dict(lower_case()) if normalisation.do_lower_case else {}
    if normalisation.strips_accents:
        entries[members(unicode_data.NONSPACING)] = DROPPED
        then = str.maketrans({**changes, **dict.fromkeys(listed(unicode_data.NONSPACING))})
        composed = listed(unicode_data.DECOMPOSES)
        parts = unicodedata.normalize("NFD", "\0".join(composed)).translate(then)
        changes |= dict(zip(composed, parts.split("\0"), strict=True))
    if normalisation.tokenize_chinese_chars:
        chinese = members(unicode_data.CHINESE)
        entries[chinese] = SPACED
        changes |= {key: f" {new} " for key, new in changes.items() if chinese[ord(key)]}
    if clean_text:
        control = members(unicode_data.CONTROL)
        entries[control] = DROPPED
        changes |= {key: " " * (not control[ord(key)]) for key in listed(unicode_data.SPACE)}
    return changes, entries


def normaliser(normalisation: Normalisation) -> BertNormalizer:
    return BertNormalizer(
        lowercase=normalisation.do_lower_case,
        strip_accents=normalisation.strip_accents,
        handle_chinese_chars=normalisation.tokenize_chinese_chars,
    )


class CharacterTables(NamedTuple):
    """Code point `c` has entry `entries[pages[c // PAGE] + c % PAGE]`.

    Entry 0 keeps the character. Entry `e` replaces it by `points[starts[e]:starts[e + 1]]`, in
    which a space ends a word.
    """

    pages: np.ndarray
    entries: np.ndarray
    starts: np.ndarray
    points: np.ndarray


def character_tables(normalisation: Normalisation, overrides: dict[str, str]) -> CharacterTables:
    """Returns BERT's normalisation and word splitting in one table, as the first release did.

    `overrides` sets the replacement of some characters.
    """
    changes, entries = bert_changes(normalisation)
    spaced = {mark: f" {mark} " for mark in listed(unicode_data.PUNCTUATION)}
    apart = str.maketrans(spaced)
    spaced |= {chr(point): f" {chr(point)} " for point in np.flatnonzero(entries == SPACED)}
    changes = spaced | {key: new.translate(apart) for key, new in changes.items()} | overrides
    entries, starts, points = replacements(changes, entries)
    pages = np.arange(0, POINTS, PAGE, dtype=np.int32)
    return CharacterTables(pages, entries, starts, np.maximum(points, 0))
