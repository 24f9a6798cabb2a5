"""BERT's normalisation of each Unicode character, as tables that a TensorFlow graph can index.

The tables are derived from the `tokenizers` library. Python's own Unicode data changes from release
to release, and TensorFlow Text's normaliser folds characters that BERT keeps (`µ`, `…`, `ß`).
"""

import functools
import sys
from typing import NamedTuple

import numpy as np
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from trainer.tokenizers.vocabulary import Normalisation

PAGE = 256

# Probing all of Unicode takes seconds. Beyond these ranges, BERT drops the private-use planes and
# keeps everything else.
_LOOKED_UP = (range(0xD800), range(0xE000, 0x30000), range(0xE0000, 0xE0200))
_PRIVATE_USE = range(0xF0000, sys.maxunicode + 1)
_NONCHARACTERS = [chr(plane << 16 | last) for plane in range(1, 17) for last in (0xFFFE, 0xFFFF)]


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
    """Builds the tables for `normalisation`.

    `overrides` sets the replacement of some characters.
    """
    entries = np.zeros(sys.maxunicode + 1, np.int32)
    numbers = {"\0": 0}  # a placeholder of the right length for the kept character
    for character, replacement in (_replacements(normalisation) | overrides).items():
        entries[ord(character)] = numbers.setdefault(replacement, len(numbers))
    distinct, pages = np.unique(entries.view(f"V{4 * PAGE}"), return_inverse=True)
    return CharacterTables(
        pages=(pages * PAGE).astype(np.int32),
        entries=distinct.view(np.int32),
        starts=np.cumsum([0, *map(len, numbers)], dtype=np.int32),
        points=np.array([ord(point) for point in "".join(numbers)], np.int32),
    )


def normaliser(normalisation: Normalisation) -> BertNormalizer:
    return BertNormalizer(
        lowercase=normalisation.do_lower_case,
        strip_accents=normalisation.strip_accents,
        handle_chinese_chars=normalisation.tokenize_chinese_chars,
    )


@functools.cache
def _replacements(normalisation: Normalisation) -> dict[str, str]:
    """Returns the replacement of every character that BERT changes, drops or splits off."""
    splitter = BertPreTokenizer()
    # Process all characters as one text, separated by a string that no step changes or splits.
    divider = "0x0"
    characters = [chr(point) for span in _LOOKED_UP for point in span]
    text = normaliser(normalisation).normalize_str(divider.join(["", *characters, ""]))
    spaced = " ".join(word for word, _ in splitter.pre_tokenize_str(text))
    results = spaced.split(divider)[1:-1]
    pairs = zip(characters, results, strict=True)
    replacements = {character: result for character, result in pairs if result != character}
    replacements |= dict.fromkeys(map(chr, _PRIVATE_USE), "")
    # TensorFlow encodes these as U+FFFD, and offsets need each letter's true number of bytes.
    return replacements | dict.fromkeys(_NONCHARACTERS, "\ufffd")
