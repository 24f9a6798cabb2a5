"""What the report highlights in a text: the spans that were right, missed or spurious."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from schemas.spans import Span
from trainer.metrics.base import Examined

RIGHT, MISSED, SPURIOUS, GAP = "right", "missed", "spurious", "gap"
_MARGIN = 60
"""The characters that are shown on each side of a span."""
_MOST_SHOWN = 600
_MOST_ERRORS = 5

Part = tuple[str, str, str]
"""A piece of a text, with its verdict and its label, or with "" for each."""


class Marks(NamedTuple):
    """How one row's spans compare."""

    expected: Sequence[Part] = ()
    """An excerpt of the text, with the true spans marked."""
    answered: Sequence[Part] = ()
    """The same excerpt, with the model's spans marked."""
    counts: Sequence[tuple[str, int, int, int]] = ()
    """For each label: its name, and how many of its entities are right, true and answered."""


class Marked(Examined):
    """An `Examined` that also has the `Marks` of each row."""

    marks: Sequence[Marks] = ()

    def with_marks(self, marks: Iterable[Marks]) -> "Marked":
        self.marks = list(marks)
        return self


def excerpts(
    text: str, expected: Sequence[Span], answered: Sequence[Span]
) -> tuple[list[Part], list[Part]]:
    """Returns the text around the first errors twice, with each side's spans marked in it."""
    right = set(expected) & set(answered)
    chosen = (sorted({*expected, *answered} - right) or sorted(right))[:_MOST_ERRORS]
    ranges = [[0, min(len(text), 4 * _MARGIN)]] if not chosen or len(text) <= 4 * _MARGIN else []
    for start, end, _ in () if ranges else chosen:
        low, high = max(start - _MARGIN, 0), min(end + _MARGIN, start + _MOST_SHOWN, len(text))
        if ranges and low <= ranges[-1][1]:
            ranges[-1][1] = max(high, ranges[-1][1])
        else:
            ranges.append([low, high])
    sides = (expected, MISSED), (answered, SPURIOUS)
    true, found = (
        _parts(text, ranges, {span: RIGHT if span in right else wrong for span in sorted(spans)})
        for spans, wrong in sides
    )
    return true, found


def _parts(text: str, ranges: Sequence[Sequence[int]], verdicts: dict[Span, str]) -> list[Part]:
    parts: list[Part] = []
    for low, high in ranges:
        parts += [("…", GAP, "")] * (low > 0)
        for span in (own for own in verdicts if own.start < high and own.end > low):
            start, end = max(span.start, low), min(span.end, high)
            parts += [(text[low:start], "", ""), (text[start:end], verdicts[span], span.label)]
            low = max(low, end)
        parts.append((text[low:high], "", ""))
    return [part for part in parts if part[0]] + [("…", GAP, "")] * (ranges[-1][1] < len(text))
