"""Reads the roles of a row that depend on each other: a text, and its entities or answers."""

import re
from collections.abc import Mapping
from typing import Any

from components.readers import label_cells, lists
from components.readers.base import Reader, Unlabelled, Unreadable, fold
from components.readers.spans import answers, entities, offsets
from components.readers.spans.offsets import Repair
from components.readers.values import as_text, label_value, role_value
from schemas.errors import quote
from schemas.roles import Role
from schemas.spans import Annotation

WORD_COLUMNS = ("tokens", "words")
_LABEL = Role("label", "category", may_be_empty=True)


def is_span_role(role: Role) -> bool:
    """Returns whether `SpanCells` reads the role, in the place of `values.role_value`."""
    return bool(role.of) or role.may_be_words or role.kind == "offset"


class SpanCells:
    """Reads one file's rows. `columns` has the column of each role."""

    def __init__(self, reader: Reader, columns: Mapping[Role, str]) -> None:
        self._layout, self._class_names = reader.layout, reader.class_names
        self._columns = {role.name: column for role, column in columns.items()}
        self._word_columns = [name for name in reader.names if fold(name) in WORD_COLUMNS]

    def is_unlabelled(self, role: Role, cells: Mapping[str, Any]) -> bool:
        """Returns whether the file or `data.no_label` says that nobody has marked the row."""
        if not role.of:
            return False
        cell = cells.get(self._columns[role.name])
        is_dismissed = role.kind == "entities" and cells.get("answer") in ("reject", "ignore")
        if is_dismissed or isinstance(cell, Unlabelled):  # The first is Prodigy's way to say so.
            return True
        return not isinstance(cell, list) and label_cells.has_no_label(role, cell, self._layout)

    def read(self, role: Role, cells: Mapping[str, Any], values: dict[str, Any]) -> list[Repair]:
        """Adds the role to `values`, which has the earlier roles, and returns what was repaired.

        Raises:
            ValueError: If the cell is invalid. The message is worded to follow the column's name.
        """
        column = self._columns[role.name]
        # Prodigy and Label Studio write no key for a text without entities.
        is_optional = role.kind == "entities" and not cells.keys().isdisjoint(
            ["answer", "annotation_id"]
        )
        if column not in cells and role.required and not is_optional:
            raise ValueError("is missing. Add it, or remove the row.")
        if isinstance(cell := cells.get(column), Unreadable):
            raise ValueError(cell.reason)
        if not role.of:
            words = self._words(column, cells) if role.may_be_words else None
            text = as_text(cell) if role.kind == "offset" else cell
            text = text if words is None else entities.joined(words)[0]
            values[role.name] = role_value(role, text, self._layout)
            return []
        if role.kind == "answers":
            start = cells.get(self._columns.get("answer_start", ""))
            given = answers.listed(cell, start, values[role.of])
            spans, repairs = answers.located(values[role.of], given, self._layout.offsets)
            annotation = Annotation(spans)
        else:
            annotation, repairs = self._entities(role, cells, values)
        values[role.name] = annotation.stored()
        return repairs

    def _entities(
        self, role: Role, cells: Mapping[str, Any], values: dict[str, Any]
    ) -> tuple[Annotation, list[Repair]]:
        column, layout, of = self._columns[role.name], self._layout, str(role.of)
        found, names = (
            entities.items(cells.get(column)),
            layout.label_names or self._class_names.get(column),
        )
        words = self._words(self._columns[of], cells)
        if entities.are_spans(found) or not (found or words):
            if words is not None:
                raise ValueError(
                    f"has spans of characters, and {quote(self._columns[of])} is a list of words. "
                    "Give the text as one string, or a tag for each word."
                )
            named = (
                own._replace(
                    label=self._name(
                        label_cells.class_name(own.label, names, layout) if names else own.label
                    )
                )
                for item in found
                for own in entities.written(item)
            )
            spans, repairs = offsets.checked(
                values[of], [own for own in named if own.label], layout.offsets, role.whole_words
            )
            return Annotation(spans), repairs
        # Tags belong to the row's list of words, even if it has the running text too.
        others = (self._words(name, cells) for name in self._word_columns)
        words = next((own for own in (words, *others) if own is not None), None)
        if words is None:
            places = [match.span() for match in re.finditer(r"[^ \t\r\n]+", values[of])]
        else:
            text, places = entities.joined(words)
            values[of] = role_value(Role(of, "text"), text, layout)
        tags = [entities.tag_text(own, names, layout) for own in found]
        return entities.of_tags(places, tags, self._name), []

    def _name(self, label: str) -> str:
        """Returns a label after `data.relabel` and `label_case`, or "" if it is to be dropped."""
        if not label.strip():
            raise ValueError("has a span without a label. Give it one, or remove it.")
        return label_value(_LABEL, [" ".join(label.splitlines())], self._layout)

    def _words(self, column: str, cells: Mapping[str, Any]) -> list[str] | None:
        """Returns the words in a cell, or None if it holds running text."""
        cell = cells.get(column)
        # Elsewhere, a text that happens to look like a list stays as it is.
        cell = lists.parse_literal(cell) if column in self._word_columns else cell
        if not isinstance(cell, list):
            return None
        words = [own.get("text", own) if isinstance(own, dict) else own for own in cell]
        if any(isinstance(own, list | dict) for own in words):
            raise ValueError("holds lists or objects among its words. Give it a flat list.")
        return list(map(as_text, words))
