"""Where the words of a raw text start and end, whatever the tokenizer.

A word is a run of letters, digits and marks. Any other character is a word by itself, and so is
each letter of a script that leaves no space after a name, such as Chinese, Thai or Korean. The
readers and the export both follow this table, so they agree on what cuts a word.
"""

import functools

import numpy as np

from trainer.tokenizers import unicode_data
from trainer.tokenizers.characters import members

ALONE, SPACE, JOINING = range(3)
_UNSPACED = "E00-FFF 1000-109F 1780-17FF 3001-30FF 31F0-31FF FF01-FF0F FF1A-FF20 FF5B-FF9F"
"""Thai, Lao, Tibetan, Burmese, Khmer, kana, and the punctuation of Chinese and Japanese."""
_HANGUL = "1100-11FF 3130-318F AC00-D7AF"
_VARIATION_SELECTORS = "FE00-FE0F"


@functools.cache
def character_kinds(whole_words: bool = True) -> np.ndarray:
    """Returns the kind of each code point. Without `whole_words`, none joins its neighbours."""
    joins = members(f"{unicode_data.LETTER} {unicode_data.NUMBER} {unicode_data.MARK}")
    joins &= ~(_unspaced() | members(f"{_HANGUL} {_VARIATION_SELECTORS}"))
    kinds = np.where(joins & whole_words, JOINING, ALONE).astype(np.int8)
    kinds[members(unicode_data.SPACE)] = SPACE
    return kinds


def cuts_word(text: str, offset: int) -> bool:
    """Returns whether the characters before and at `offset` are in one word."""
    kinds = character_kinds()
    is_inner = 0 < offset < len(text)
    return is_inner and bool(kinds[ord(text[offset - 1])] == kinds[ord(text[offset])] == JOINING)


def needs_space(before: str, after: str) -> bool:
    """Returns whether running text has a space between two words."""
    return not (_unspaced()[ord(before[-1])] and _unspaced()[ord(after[0])])


@functools.cache
def _unspaced() -> np.ndarray:
    return members(f"{_UNSPACED} {unicode_data.CHINESE}")
