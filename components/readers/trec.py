"""Reads TREC qrels and run files, which have no header and are separated by white space."""

import itertools
from collections.abc import Sequence
from typing import ClassVar

from components.readers.base import HEAD_ROWS, Cells
from components.readers.line_formats import OneRowALine
from schemas.errors import counted
from schemas.sections.data import FileLayout


class _Trec(OneRowALine):
    forms: ClassVar[list[list[str]]]
    """The possible column layouts. The one that fits most of the first lines is used."""
    number: ClassVar[str]

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self.lines(self.start) as lines:
            head = [_split(line) for line in itertools.islice(lines, HEAD_ROWS)]
        fitting = [sum(self._fits(row, form) for row in head) for form in self.forms]
        self.names = self.forms[fitting.index(max(fitting))]
        if not max(fitting):
            raise self.refusal(f"has no line of the form `{' '.join(self.forms[0])}`.")

    def cells(self, line: int, content: str) -> Cells | None:
        row = _split(content)
        if not row:
            return None
        if len(row) != len(self.names):
            form = " ".join(self.names)
            return Cells(line, {}, f"has {counted(len(row), 'cell')}. Write `{form}`.")
        return Cells(line, dict(zip(self.names, row, strict=True)))

    def _fits(self, row: list[str], form: list[str]) -> bool:
        return len(row) == len(form) and row[form.index(self.number)][-1].isdigit()


class Qrels(_Trec):
    forms: ClassVar = [
        ["query_id", "iteration", "document_id", "label"],
        ["query_id", "document_id", "label"],
    ]
    number = "label"


class Run(_Trec):
    forms: ClassVar = [["query_id", "Q0", "document_id", "rank", "score", "tag"]]
    number = "score"


def _split(line: str) -> list[str]:
    """Splits a line into cells. As in trec_eval, a line that starts with `#` is a comment."""
    text = line.lstrip("\ufeff")
    return [] if text.startswith("#") else text.split()
