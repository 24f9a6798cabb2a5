"""Shows a few rows as Weft understood them, and the labels with their counts."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from components.readers.values import category_names
from pipeline.scaffold.data_checks import Head
from schemas.errors import counted, printable, quote
from schemas.roles import Role
from schemas.spans import Annotation

_LABELS_SHOWN = 30
_RAREST_SHOWN = 5
_SPANS_SHOWN = 8


def preview(heads: Mapping[str, Head]) -> str:
    """Returns some lines about each table."""
    return "\n".join(line for name, head in heads.items() for line in _lines(name, head))


def _lines(name: str, head: Head) -> Iterator[str]:
    survey = head.survey
    rows = counted(survey.rows, "row")
    yield f"data.{name}: {rows if head.is_whole else f'the first {rows}'}"
    for table, row in head.shown:
        path, line = table.reader.place(row.line)
        place = f"{table.reader.name}:{line}" if line else os.path.relpath(path, table.path)
        values = (f"{role.name} {_shown(role, row.values)}" for role in table.columns)
        yield f"  {printable(place)}  {'  '.join(values)}"
    has_answers = any(role.kind == "answers" for own, _ in head.shown for role in own.columns)
    if has_answers and (count := survey.rows - survey.labelled):
        yield f"  {counted(count, 'row')} with an empty answer, read as unanswerable"
    if not survey.labels:
        return
    counts = [f"{quote(label)} {count:,}" for label, count in survey.labels.most_common()]
    if (more := len(counts) - _LABELS_SHOWN) > 1:
        counts[_LABELS_SHOWN - _RAREST_SHOWN : -_RAREST_SHOWN] = [f"... {more:,} more ..."]
    without = survey.rows - survey.labelled
    rest = f"; {counted(without, 'row')} with none" if without else ""
    yield f"  {counted(len(survey.labels), 'label')}: {', '.join(counts)}{rest}"


def _shown(role: Role, values: Mapping[str, Any]) -> str:
    value = values[role.name]
    if role.of:
        spans = (
            quote(values[role.of][start:end]) + f" ({printable(label)})" * role.is_category
            for start, end, label in Annotation.parse(value).spans[:_SPANS_SHOWN]
        )
        return f"[{', '.join(spans)}]"
    if role.kind == "array":
        return f"({' × '.join(map(str, value.shape))} numbers)"
    if role.kind == "categories":
        return f"[{', '.join(map(quote, category_names(role, value)))}]"
    return f"{value:g}" if role.is_number else quote(value)
