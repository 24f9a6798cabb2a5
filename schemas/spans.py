"""Spans of a text: how a row stores them, and how a sequence of tags spells them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"
UNNAMED = "entity"
"""The label of the bare tags `B` and `I`."""
_TAG = re.compile(r"(?s)([BILUESbilues])[-_](.+)|([BILUES])")
_NO_TAG = (OUTSIDE, "o", "-", "_")


class Span(NamedTuple):
    """The characters `text[start:end]`, with an entity's label or an answer's own text."""

    start: int
    end: int
    label: str = ""


class Annotation(NamedTuple):
    """The value of a role of the kind `entities` or `answers`.

    It is stored as one string. The first line has the words' offsets, and each further line has
    a span's start, end and label, all separated by spaces.
    """

    spans: Sequence[Span]
    words: Sequence[tuple[int, int]] = ()
    """The start and end of each word, if the file has split the text into words."""

    def stored(self) -> str:
        words = " ".join(f"{start} {end}" for start, end in self.words)
        return "\n".join([words, *(f"{start} {end} {label}" for start, end, label in self.spans)])

    @classmethod
    def parse(cls, stored: str) -> "Annotation":
        first, *lines = stored.split("\n")
        offsets = list(map(int, first.split()))
        fields = (line.split(" ", 2) for line in lines)
        spans = [Span(int(start), int(end), label) for start, end, label in fields]
        return cls(spans, list(zip(offsets[::2], offsets[1::2], strict=True)))


def split_tag(tag: str) -> tuple[str, str]:
    """Returns a tag's prefix and label. The prefix is "" if it has none, and `O` for no entity."""
    if tag in _NO_TAG:
        return OUTSIDE, ""
    found = _TAG.fullmatch(tag)
    return ((found[1] or found[3]).upper(), found[2] or UNNAMED) if found else ("", tag)


def spans_of_tags(tags: Iterable[str]) -> list[Span]:
    """Returns the entities that tags spell, with offsets that count words.

    One rule reads IO, IOB1, IOB2, IOBES and BILOU, as the CoNLL-2003 script does: a tag that
    cannot continue an entity begins one.
    """
    spans: list[Span] = []
    unfinished = None
    for place, (prefix, label) in enumerate(map(split_tag, tags)):
        if prefix in ("", "I", "L", "E") and label == unfinished:
            spans[-1] = spans[-1]._replace(end=place + 1)
        elif prefix != OUTSIDE:
            spans.append(Span(place, place + 1, label))
        unfinished = label if prefix in ("", "B", "I") else None
    return spans


def tag_names(labels: Iterable[str]) -> list[str]:
    """Returns the tags in the order of a network's logits: `O`, then each label's `B` and `I`."""
    return [OUTSIDE, *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
