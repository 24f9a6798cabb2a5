"""What a vocabulary's pieces say about the text: how they are spelt, and where words start."""

from typing import NamedTuple

import numpy as np

from trainer.tokenizers import unicode_data
from trainer.tokenizers.characters import BYTE_NAMES, code_points, members
from trainer.tokenizers.vocabulary import Vocabulary

_BYTES = {ord(name): number for number, name in enumerate(BYTE_NAMES)}
_HAN_LEADS = range(0xE4, 0xEA)
"""The first bytes of the common Chinese characters in UTF-8."""


class WordEdges(NamedTuple):
    """Two tokens are in one word if the first `is_open` and the second `continues`."""

    continues: np.ndarray  # [ids]
    is_open: np.ndarray  # [ids]


def word_edges(vocabulary: Vocabulary) -> WordEdges:
    """Finds words as BERT does, where each punctuation mark or Chinese character starts one."""
    pieces = vocabulary.word_pieces()
    if vocabulary.kind == "word_piece":
        continues = np.array([piece.startswith(vocabulary.inner_prefix) for piece in pieces])
        return WordEdges(continues, np.ones_like(continues))
    apart = members(unicode_data.SPACE) | members(unicode_data.PUNCTUATION)
    marker = vocabulary.splitting.marker or " "
    apart[ord(marker)] = True
    whole = {token.content for token in vocabulary.added_tokens}
    pieces = ["" if piece in whole else piece for piece in pieces]
    texts = [
        text or "." for text in (map(_decoded, pieces) if vocabulary.kind == "bpe" else pieces)
    ]
    firsts, lasts = (code_points("".join(text[at] for text in texts)) for at in (0, -1))
    chinese = members(unicode_data.CHINESE)
    opens = apart[firsts] | chinese[firsts]
    if vocabulary.kind == "bpe":
        opens |= [bool(piece) and _BYTES.get(ord(piece[0])) in _HAN_LEADS for piece in pieces]
    # A space that is a token by itself belongs to the word after it.
    return WordEdges(~opens, ~(apart[lasts] | chinese[lasts]) | (lasts == ord(marker)))


def spellings(vocabulary: Vocabulary) -> list[str]:
    """Returns each piece as text, without the space before it. Part of a character is U+FFFD."""
    if vocabulary.kind == "word_piece":
        return vocabulary.pieces
    whole, marker = {t.content for t in vocabulary.added_tokens}, vocabulary.splitting.marker or " "
    decode = _decoded if vocabulary.kind == "bpe" else str
    return [p if p in whole else decode(p).removeprefix(marker) or " " for p in vocabulary.pieces]


def _decoded(piece: str) -> str:
    return piece.translate(_BYTES).encode("latin-1", "replace").decode(errors="replace")
