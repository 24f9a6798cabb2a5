"""Gives tokens the character offsets that the SavedModel's tokenizer gives them.

For word piece those are the library's. With other kinds, the library's span of a token includes
the space before it, and leaves out the marks that a normaliser has composed with its last letter.
"""

import unicodedata

import tokenizers

Span = tuple[int, int]
BYTE_SPACE = "Ġ"
"""How byte-level BPE spells a space."""


def spans_of(text: str, tokens: tokenizers.Encoding, space: str | None) -> list[Span]:
    """Returns each token's start and end. `space` is how the pieces spell one, if they do."""
    spans = tokens.offsets
    if space is None:
        return spans
    pieces, words = tokens.tokens, tokens.word_ids
    for index, (start, end) in enumerate(spans):
        # An added token, such as <mask>, may have taken in the white space around it.
        if (bare := pieces[index].strip()) != pieces[index] and bare and bare in text[start:end]:
            start = text.index(bare, start)
            spans[index] = start, start + len(bare)
        if not pieces[index].startswith(space):
            continue
        has_next = index + 1 < len(spans)
        if pieces[index] == space and has_next and spans[index + 1][0] == start:
            spans[index] = start, start  # The tokenizer has put this space in.
        elif space != BYTE_SPACE:
            spans[index] = end - len(text[start:end].lstrip()), end
        elif text[start] == " " and not text[start + 1 : start + 2].isspace():
            is_in_word = end > start + 1 or (has_next and words[index + 1] == words[index])
            spans[index] = start + is_in_word, end
    return spans if text.isascii() else _with_marks(text, spans)


def _with_marks(text: str, spans: list[Span]) -> list[Span]:
    """Extends each span over the marks after it that no token starts at."""
    starts = {start for start, _ in spans}
    for index, (start, end) in enumerate(spans):
        while start < end < len(text) and end not in starts and _is_mark(text[end]):
            end += 1
        spans[index] = start, end
    return spans


def _is_mark(character: str) -> bool:
    """Hangul's vowels and final consonants compose with a letter as marks do."""
    return unicodedata.category(character)[0] == "M" or "\u1161" <= character <= "\u11c2"
