"""Reads a folder in which each file is one text. A row's "line" is its file's place in the list."""

import collections
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

from components.readers import files
from components.readers.base import (
    MAX_ROW_LENGTH,
    Cells,
    Reader,
    Span,
    is_decoded,
    not_decodable,
    open_bytes,
)
from schemas.errors import InputError, counted, listing
from schemas.sections.data import FileLayout


class Folder(Reader):
    """Gives each file's relative path as `id`, its `text`, and its top subfolder as `label`.

    A span's position is the tuple of its files, or None for all. So a worker lists no folder.
    """

    start = Span(None, 1)
    if_a_column_lacks = " For labels, put each text in a subfolder that has its label's name."

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        everything = files.list_folder(path)
        documents = [name for name in everything if files.is_document(name)]
        classes = {name.partition("/")[0] for name in documents if "/" in name}
        self.names = ["id", "text", *["label"] * bool(classes)]
        self._has_classes = bool(classes) and "label" in wanted
        loose = [name for name in documents if "/" not in name]
        others = collections.Counter(
            files.suffix(n) for n in everything if not files.is_document(n)
        )
        warnings = []
        if others:
            warnings.append(
                f"{path}: passed over {counted(others.total(), 'file')} of other kinds than text, "
                f"Markdown and HTML: {listing(others)}."
            )
        if self._has_classes and loose:
            warnings.append(f"{path}: passed over what is in no label's folder: {listing(loose)}.")
        self.warnings = warnings
        self._latest: dict[int, str] = {}

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """The size of each file that is a row, by its relative path."""
        return {
            name: size
            for name, size in files.list_folder(self.path).items()
            if files.is_document(name) and ("/" in name or not self._has_classes)
        }

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("sizes", "_order")}

    def read(self, span: Span) -> Iterator[Cells]:
        names = self.sizes if span.position is None else span.position
        for line, name in enumerate(names, span.line):
            self._latest, values = {line: name}, {"id": name, "text": ""}
            if "label" in self.names:
                values["label"] = name.partition("/")[0] if "/" in name else ""
            try:
                values["text"] = self._text(os.path.join(self.path, name))
            except InputError as error:
                yield Cells(line, values, error.problems[0].message)
            except ValueError as error:
                yield Cells(line, values, str(error))
            else:
                yield Cells(line, values)

    def spans(self, rows: int, size: int) -> list[Span]:
        groups: list[list[str]] = []
        room = 0
        for name, length in self.sizes.items():
            if not groups or room <= 0 or len(groups[-1]) >= rows:
                groups.append([])
                room = size
            groups[-1].append(name)
            room -= length
        firsts = itertools.accumulate(map(len, groups), initial=1)
        return [
            Span(tuple(own), first, len(own)) for own, first in zip(groups, firsts, strict=False)
        ]

    def place(self, line: int) -> tuple[str, int | None]:
        return os.path.join(self.path, self._latest.get(line) or self._order[line - 1]), None

    @functools.cached_property
    def _order(self) -> list[str]:
        return list(self.sizes)

    def _text(self, path: str) -> str:
        with open_bytes(path) as file:
            content = file.read(MAX_ROW_LENGTH + 1)
        if len(content) > MAX_ROW_LENGTH:
            raise ValueError(f"is over {MAX_ROW_LENGTH:,} bytes. Split it, or move it elsewhere.")
        kind, layout = files.suffix(path), self.layout
        if kind not in (*files.HTML, *files.MARKDOWN):
            return _decoded(content, layout)
        from components.readers import markup

        if kind in files.MARKDOWN:
            return markup.markdown_text(_decoded(content, layout))
        return markup.html_text(_decoded(content, markup.declared_layout(content, layout)))


def _decoded(content: bytes, layout: FileLayout) -> str:
    try:
        text = content.decode(layout.encoding, "surrogateescape").removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(not_decodable(layout)) from None
    if not is_decoded(text):
        raise ValueError(not_decodable(layout))
    return text.replace("\r\n", "\n").replace("\0", "").strip()
