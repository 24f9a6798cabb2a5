"""Notices when a vocabulary cannot read some texts. It does not import TensorFlow.

An encoder for another language fails in one of two ways: it lacks the script, so that words become
the unknown token, or it shatters them into pieces of a letter or two.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from schemas.errors import quote
from trainer.tokenizers.files.tokenizer_json import library_tokenizer
from trainer.tokenizers.vocabulary import Vocabulary

_MOST_TEXTS, _MOST_CHARACTERS = 1000, 300
_LEAST_LETTERS = 12
"""A shorter text, such as a name, says too little."""
_WIDE_LETTERS = 4
"""A Chinese character or a Korean syllable says about as much as this many letters."""
_LETTERS_A_PIECE = 3.5
"""A word is shattered if it is cut into pieces that are shorter than this on average."""
_SHATTERED, _UNKNOWN = 0.35, 0.15
"""A text is unreadable if such a share of its words is shattered, or of its letters unknown."""
_UNREADABLE = 0.2
"""The share of unreadable texts that is reported."""
_MULTILINGUAL_PIECES, _MULTILINGUAL_LETTERS_A_PIECE = 100_000, 1.5
"""A vocabulary of many languages has short pieces even for those that it knows well."""
_NO_PROSE = re.compile(r"[\d@#/\\_=<>]")
"""Links, handles, codes and markup are cut up in any language."""


class Coverage(NamedTuple):
    """How well a vocabulary reads some texts.

    Attributes:
        unknown: The share of the texts in which much is the unknown token.
        shattered: The share of the other texts, in which many words fall into short pieces.
        example: A word of the commoner fault, and its pieces.
    """

    unknown: float
    shattered: float
    example: tuple[str, list[str]] | None

    @property
    def is_poor(self) -> bool:
        return self.unknown + self.shattered >= _UNREADABLE

    def __str__(self) -> str:
        share = f"{self.unknown + self.shattered:.0%} of the texts"
        if not self.example:
            return share
        word, pieces = self.example
        if self.unknown >= self.shattered:
            return f"{share} (it has no token for {quote(word)})"
        return f"{share} (it cuts {quote(word)} into {len(pieces)} pieces)"


class _Word(NamedTuple):
    text: str
    pieces: list[str]
    letters: int
    is_unknown: bool


class CoverageMeter:
    """Measures a vocabulary's `Coverage` of texts, on an evenly spread sample of them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._tokenizer = library_tokenizer(vocabulary)
        self._unknown = self._tokenizer.token_to_id(vocabulary.unknown)
        is_multilingual = len(vocabulary.pieces) >= _MULTILINGUAL_PIECES
        self._least = _MULTILINGUAL_LETTERS_A_PIECE if is_multilingual else _LETTERS_A_PIECE

    def __call__(self, texts: Sequence[str]) -> Coverage:
        unknown: list[_Word] = []
        shattered: list[_Word] = []
        count = 0
        for text in texts[:: math.ceil(len(texts) / _MOST_TEXTS) or 1]:
            words = self._words(text[:_MOST_CHARACTERS].encode(errors="ignore").decode())
            if (letters := sum(word.letters for word in words)) < _LEAST_LETTERS:
                continue
            count += 1
            lost = [word for word in words if word.is_unknown]
            cut = [w for w in words if 1 < len(w.pieces) > w.letters / self._least]
            if sum(word.letters for word in lost) >= _UNKNOWN * letters:
                unknown.append(lost[0])
            elif len(cut) >= max(_SHATTERED * len(words), min(2, len(words))):
                shattered.append(max(cut, key=lambda word: len(word.pieces)))
        faults = unknown if len(unknown) >= len(shattered) else shattered
        faults.sort(key=lambda word: len(word.pieces))
        example = faults[len(faults) // 2][:2] if faults else None
        return Coverage(len(unknown) / max(count, 1), len(shattered) / max(count, 1), example)

    def _words(self, text: str) -> list[_Word]:
        """Returns the words that the tokenizer itself sees, if they have a letter."""
        chunks = (own for own in text.split() if not (own.isascii() and _NO_PROSE.search(own)))
        # Capitals are cut up by a cased vocabulary in its own language too.
        text = " ".join(own.lower() if own.isupper() else own for own in chunks)
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        tokens = zip(
            encoding.word_ids, encoding.ids, encoding.tokens, encoding.offsets, strict=True
        )
        words = []
        for _, group in itertools.groupby(tokens, lambda token: token[0]):
            _, ids, pieces, spans = zip(*group, strict=True)
            spelt = text[spans[0][0] : spans[-1][1]].strip()
            lost = "".join(
                text[a:b] for n, (a, b) in zip(ids, spans, strict=True) if n == self._unknown
            )
            if letters := _letters(spelt):
                words.append(_Word(spelt, list(pieces), letters, 2 * _letters(lost) >= letters))
        return words


def _letters(text: str) -> int:
    kept = (c for c in text if unicodedata.category(c)[0] in "LM")
    return sum(_WIDE_LETTERS if unicodedata.east_asian_width(c) == "W" else 1 for c in kept)
