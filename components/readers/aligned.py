"""Reads line-aligned text files, such as train.de and train.en, as the columns of one table."""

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
    """Returns the path of each role's file, given the path of the first role's.

    `marks` maps each role to the part of the file name that identifies it, such as "de".
    """
    role, mark = next(iter(marks.items()))
    folder, name = os.path.split(path)
    found = list(re.finditer(rf"(?<![^\W_]){re.escape(mark)}(?![^\W_])", name))
    if not found:
        message = f"its name lacks {quote(mark)}. Name only the {role} files; the others are found."
        raise InputError(Problem(message, path))
    # Replace only the last occurrence, as in `news.de-en.de`.
    head, tail = name[: found[-1].start()], name[found[-1].end() :]
    paths = [os.path.join(folder, head + part + tail) for part in marks.values()]
    for missing in (other for other in paths if not storage.match(other)):
        message = f"has no matching file {missing}. Add it, or check data.aligned."
        raise InputError(Problem(message, path))
    return paths


class Aligned(Reader):
    """A reader of line-aligned files. A span's position is a tuple with an offset for each."""

    def __init__(self, path: str, layout: FileLayout, marks: Mapping[str, str]) -> None:
        super().__init__(path, layout, list(marks))
        self.names, self.paths = list(marks), aligned_paths(path, marks)
        self._files = [PlainLines(own, layout, []) for own in self.paths]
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
                stack.enter_context(file.lines(Span(at, span.line)))
                for file, at in zip(self._files, span.position, strict=True)
            ]

    def _rows(self, files: Sequence[Lines]) -> Iterator[tuple[int, Sequence[str]]]:
        first = files[0].next_line
        for line, texts in enumerate(itertools.zip_longest(*files, fillvalue=""), first):
            if "" in texts and any(map(str.strip, texts)):
                longer = next(p for p, text in zip(self.paths, texts, strict=True) if text.strip())
                message = (
                    f"has no matching line, because {self.paths[texts.index('')]} ends before it. "
                    "Give the files the same number of lines."
                )
                raise InputError(Problem(message, longer, line))
            yield line, texts
