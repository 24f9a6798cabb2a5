"""Parses a cell of answers, and finds each in its context."""

import re
from collections.abc import Sequence
from typing import Any

from components.readers import lists
from components.readers.spans import offsets
from components.readers.spans.entities import offset
from components.readers.spans.offsets import Repair, Written
from components.readers.values import as_text
from schemas.errors import listing, quote
from schemas.spans import Span

REPEATED, LACKING = "occur several times in their context", "are not in their context"
_PRINTED_ARRAY = re.compile(r"(?s)array\((\[.*?\])(?:,\s*dtype=[\w<'\"]+)?\)")
"""A NumPy array within a dict, as pandas writes the column `answers` of `datasets`."""

Answer = tuple[str, int | None]


def listed(cell: Any, start: Any, context: str) -> list[Answer]:
    """Returns the answers' texts, each with its offset if the row has one.

    Raises:
        ValueError: If the cell is invalid. The message is worded to follow the column's name.
    """
    if isinstance(cell, str) and cell not in context:
        cell = lists.parse_literal(_PRINTED_ARRAY.sub(r"\1", cell))
    found = []
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, dict):
            if "text" not in item:
                raise ValueError(f"holds an object with {listing(item)}. It needs `text`.")
            found += _paired(item["text"], item.get("answer_start", item.get("start")))
        else:
            found.append((item, None))
    if not any(own is not None for _, own in found):
        found = _paired([text for text, _ in found], lists.parse_literal(start))
    return [(as_text(text), own) for text, own in found if as_text(text).strip()]


def located(context: str, answers: Sequence[Answer], unit: str) -> tuple[list[Span], list[Repair]]:
    """Returns each answer's span, with the answer as its label, and the repairs that took.

    Raises:
        ValueError: If there are answers, and the context has none of them.
    """
    spans, repairs = [], []
    for text, start in answers:
        span, notes = _located(context, text, start, unit)
        if span:
            written = context[span.start : span.end] if "\\n" in text else text
            spans.append(span._replace(label=" ".join(written.split())))
        # Only the first answer is learned. The others are compared as texts.
        repairs += notes if not span or len(spans) == 1 else []
    if answers and not spans:
        raise ValueError(
            f"is {quote(answers[0][0])}, which the context lacks. Copy the answer from the "
            "context, or leave it empty if there is none."
        )
    return list(dict.fromkeys(spans)), repairs


def _located(
    context: str, text: str, start: int | None, unit: str
) -> tuple[Span | None, list[Repair]]:
    if start is not None:
        [own], _ = offsets.in_characters(context, [Written(start, start, "")], "utf16")
        for place in {"characters": [start], "utf16": [own.start]}.get(unit, [start, own.start]):
            if context.startswith(text, place):
                is_guessed = unit == "auto" and place != start
                span = offsets.trimmed(context, Span(place, place + len(text)))
                return span, [offsets.COUNTED_IN_UTF16] * is_guessed
    loose = offsets.pattern_of(text)
    found = offsets.occurrences(context, loose, f"(?i){loose}")
    subject = f"the answer {quote(text)}"
    if not found:
        return None, [Repair(LACKING, f"{subject} is not in the context. It was left out.")]
    span = min(found, key=lambda own: abs(own.start - (start or 0)))
    if start is not None:
        said = f"{subject} is not at {start}. It was found at {span.start}."
        return span, [Repair(offsets.MOVED, said)] * (span.start != start)
    if offsets.cuts(context, span):
        said = f"{subject} is only part of a word, at {span.start}. That whole word is learned."
        return span, [Repair(offsets.CUT, said)]
    said = (
        f"{subject} occurs {len(found)} times. The first is learned, unless answer_start is given."
    )
    return span, [Repair(REPEATED, said)] * (len(found) > 1)


def _paired(texts: Any, starts: Any) -> list[tuple[Any, int | None]]:
    texts, starts = (own if isinstance(own, list) else [own] for own in (texts, starts))
    if any(isinstance(own, list | dict) for own in texts):
        raise ValueError("holds lists within a list. Give it a flat one.")
    numbers = [offset(own) if as_text(own).strip() else -1 for own in starts] + [-1] * len(texts)
    return [(text, own if own >= 0 else None) for text, own in zip(texts, numbers, strict=False)]
