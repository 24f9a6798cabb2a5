"""Checks the offsets that a file gives, and repairs those that cannot be meant."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from schemas.errors import quote
from schemas.spans import Span
from trainer.tokenizers.word_bounds import cuts_word

UTF16, MOVED, OUT_OF_RANGE, CUT, OVERLAP = (
    "count UTF-16 units",
    "are not where their offsets say",
    "are out of range",
    "cut a word",
    "overlap another",
)
"""The kinds of repair, worded to follow "3 more spans"."""


class Repair(NamedTuple):
    """What was wrong with a span, and what was done about it."""

    kind: str
    message: str


COUNTED_IN_UTF16 = Repair(
    UTF16,
    "the offsets count UTF-16 units, in which an emoji is two, and were converted to characters. "
    "If the whole file counts so, set data.offsets: utf16.",
)


class Written(NamedTuple):
    """A span as the file has it. Some tools also write the text that it covers."""

    start: int
    end: int
    label: str
    text: str | None = None

    def __str__(self) -> str:
        return f"the span from {self.start} to {self.end}" + f" ({self.label})" * bool(self.label)


def checked(
    text: str, written: Sequence[Written], unit: str, whole_words: bool
) -> tuple[list[Span], list[Repair]]:
    """Returns a row's entities in order and apart from each other, and the repairs that took.

    Args:
        text: The row's text.
        written: Its spans.
        unit: The value of `data.offsets`.
        whole_words: Whether a span that cuts a word is widened.
    """
    written, repairs = in_characters(text, written, unit)
    spans = []
    for own in written:
        if own.text and not _is_in_place(text, own):
            if (found := nearest(text, own.text, own.start)) is None:
                said = f"{own} should be {quote(own.text)}, which the text lacks. It was left out."
                repairs.append(Repair(MOVED, said))
                continue
            repairs.append(
                Repair(MOVED, f"{own} is not {quote(own.text)}. It was moved to {found.start}.")
            )
            own = own._replace(start=found.start, end=found.end)
        if not 0 <= own.start <= own.end <= len(text):
            said = f"{own} is out of range, as the text has {len(text):,} characters."
            repairs.append(Repair(OUT_OF_RANGE, f"{said} It was left out."))
        elif not (span := trimmed(text, Span(*own[:3]))):
            repairs.append(Repair(OUT_OF_RANGE, f"{own} holds no text. It was left out."))
        else:
            spans.append(wide := _widened(text, span) if whole_words else span)
            if wide != span:
                said = f"{_shown(text, span)} cuts a word. It was widened to {_shown(text, wide)}."
                repairs.append(Repair(CUT, said))
    return _apart(text, spans, repairs), repairs


def in_characters(
    text: str, written: Sequence[Written], unit: str
) -> tuple[list[Written], list[Repair]]:
    """Converts offsets that count UTF-16 units, as JavaScript's do, in which an emoji is two.

    With the unit `auto` they are converted if they fit the text better that way.
    """
    if unit == "characters" or max(text, default="") <= "\uffff":
        return list(written), []
    units = list(itertools.accumulate((1 + (own > "\uffff") for own in text), initial=0))

    def converted(offset: int) -> int:
        is_within = 0 <= offset <= units[-1]
        return bisect.bisect_left(units, offset) if is_within else offset

    others = [own._replace(start=converted(own.start), end=converted(own.end)) for own in written]
    if unit == "utf16":
        return others, []
    if sum(_flaws(text, own) for own in others) >= sum(_flaws(text, own) for own in written):
        return list(written), []
    return others, [COUNTED_IN_UTF16]


def pattern_of(part: str) -> str:
    """Returns a regular expression for a span's text, whatever white space is between its words.

    Label Studio writes one space for several, and a line break as a backslash and an `n`.
    """
    gap = r"(?:\s|\\n)+"
    return gap.join(map(re.escape, filter(None, re.split(gap, part)))) or re.escape(part)


def nearest(text: str, part: str, place: int) -> Span | None:
    """Returns the occurrence of `part` that is nearest to `place`, if there is one."""
    found = occurrences(text, pattern_of(part))
    return min(found, key=lambda span: abs(span.start - place), default=None)


def occurrences(text: str, *patterns: str) -> list[Span]:
    """Returns the matches of the first pattern that has any, preferring those that cut no word."""
    every = [[Span(*match.span()) for match in re.finditer(own, text)] for own in patterns]
    whole = [[span for span in found if not cuts(text, span)] for found in every]
    return next(filter(None, [*whole, *every]), [])


def cuts(text: str, span: Span) -> bool:
    """Returns whether a span starts or ends within a word."""
    return cuts_word(text, span.start) or cuts_word(text, span.end)


def trimmed(text: str, span: Span) -> Span | None:
    """Returns the span without white space at its ends, or None if that is all it has."""
    part = text[span.start : span.end]
    start = span.end - len(part.lstrip())
    return span._replace(start=start, end=start + len(part.strip())) if part.strip() else None


def _is_in_place(text: str, span: Written) -> bool:
    """Returns whether a span's offsets cover its own text."""
    part, own = text[max(span.start, 0) : span.end], span.text or ""
    is_within = span.end <= len(text)
    return part == own or (is_within and bool(re.fullmatch(pattern_of(own), part.strip())))


def _flaws(text: str, span: Written) -> int:
    part = text[max(span.start, 0) : span.end]
    if span.text:
        return not _is_in_place(text, span)
    inner = cuts_word(text, span.start) + cuts_word(text, span.end)
    return 3 if span.end > len(text) else inner + part[:1].isspace() + part[-1:].isspace()


def _widened(text: str, span: Span) -> Span:
    start, end, label = span
    while cuts_word(text, start):
        start -= 1
    while cuts_word(text, end):
        end += 1
    return Span(start, end, label)


def _apart(text: str, spans: Sequence[Span], repairs: list[Repair]) -> list[Span]:
    """Keeps the longer of two spans that overlap, or the earlier one, and notes each loss."""
    kept: list[Span] = []
    for span in sorted(dict.fromkeys(spans), key=lambda own: (own.start - own.end, own.start)):
        place = bisect.bisect(kept, span)
        beside = kept[max(place - 1, 0) : place + 1]
        if other := next((o for o in beside if o.start < span.end and span.start < o.end), None):
            said = f"{_shown(text, span)} overlaps {_shown(text, other)}. It was left out."
            repairs.append(Repair(OVERLAP, said))
        else:
            kept.insert(place, span)
    return kept


def _shown(text: str, span: Span) -> str:
    return f"{quote(text[span.start : span.end])} ({span.label}, {span.start} to {span.end})"
