"""A table with a text file for each column, whose lines belong together: train.de and train.en."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from components.readers.base import Cells, Lines, Reader, Span
from components.readers.line_formats import PlainLines
from schemas.errors import InputError, Problem, quote
from schemas.sections.data import FileLayout
from trainer.io import storage


def aligned_paths(path: str, marks: Mapping[str, str]) -> list[str]:
    """Gives each role's file. `path` is that of the first."""
    role, mark = next(iter(marks.items()))
    folder, name = os.path.split(path)
    found = list(re.finditer(rf"(?<![^\W_]){re.escape(mark)}(?![^\W_])", name))
    if not found:
        message = (
            f"its name lacks {quote(mark)}. Name only the {role} files; their twins are found."
        )
        raise InputError(Problem(message, path))
    # The last one, as in `news.de-en.de`.
    head, tail = name[: found[-1].start()], name[found[-1].end() :]
    paths = [os.path.join(folder, head + own + tail) for own in marks.values()]
    for twin in (twin for twin in paths if not storage.match(twin)):
        raise InputError(Problem(f"has no twin {twin}. Add it, or check data.aligned.", path))
    return paths


class Aligned(Reader):
    """A span's position is one for each file."""

    def __init__(self, path: str, layout: FileLayout, marks: Mapping[str, str]) -> None:
        super().__init__(path, layout, list(marks))
        self.names, self.paths = list(marks), aligned_paths(path, marks)
        self.start = Span((0,) * len(marks), 1)

    def read(self, span: Span) -> Iterator[Cells]:
        with self._lines(span) as files:
            for line, texts in itertools.islice(self._rows(files), span.rows):
                if any(map(str.strip, texts)):
                    cells = (text.rstrip("\r\n") for text in texts)
                    yield Cells(line, dict(zip(self.names, cells, strict=True)))

    def spans(self, rows: int, size: int) -> list[Span]:
        spans, start, count = [], self.start, 0
        with self._lines(start) as files:
            for line, _ in self._rows(files):
                count += 1
                if count >= rows or files[0].size >= size:
                    spans.append(Span(start.position, start.line, count))
                    start = Span(tuple(file.span().position for file in files), line + 1)
                    count = files[0].size = 0
        return [*spans, start] if count else spans

    @contextlib.contextmanager
    def _lines(self, span: Span) -> Iterator[list[Lines]]:
        with contextlib.ExitStack() as stack:
            yield [
                stack.enter_context(PlainLines(path, self.layout, []).lines(Span(at, span.line)))
                for path, at in zip(self.paths, span.position, strict=True)
            ]

    def _rows(self, files: Sequence[Lines]) -> Iterator[tuple[int, Sequence[str]]]:
        first = files[0].next_line
        for line, texts in enumerate(itertools.zip_longest(*files, fillvalue=""), first):
            if "" in texts and any(map(str.strip, texts)):
                longer = next(p for p, text in zip(self.paths, texts, strict=True) if text.strip())
                message = (
                    f"has no twin, because {self.paths[texts.index('')]} ends before this line. "
                    "Give the files the same number of lines."
                )
                raise InputError(Problem(message, longer, line))
            yield line, texts
