"""The registry of readers, and the choice of one from a file's name and first lines."""

import itertools
import pkgutil
import re
from collections.abc import Iterable, Sequence

from components.readers.base import Reader, extension, fold, open_bytes, open_text
from components.readers.conll import shape
from components.readers.files import HTML, MARKDOWN, is_folder
from components.readers.line_formats import FASTTEXT_LABEL, PlainLines
from components.readers.nested import Nested, is_nested
from schemas.errors import InputError, Problem
from schemas.sections.data import FileLayout

# Readers are imported by name on demand, so that Arrow is imported only for Parquet files.
READERS = {
    "csv": "delimited:Delimited",
    "tsv": "delimited:Delimited",
    "jsonl": "json_formats:JsonLines",
    "json": "json_formats:JsonArray",
    "parquet": "parquet:Parquet",
    "arrow": "parquet:Arrow",
    "xlsx": "workbook:Workbook",
    "fasttext": "line_formats:FastText",
    "conll": "conll.reader:Conll",
    "lines": "line_formats:PlainLines",
    "documents": "line_formats:Documents",
    "folder": "folders:Folder",
}
_FORMATS = {
    **dict.fromkeys([".csv"], "csv"),
    **dict.fromkeys([".tsv", ".tab", ".txt"], "tsv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".json"], "json"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather"], "arrow"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}
_SNIFFED = 1 << 16


def open_reader(path: str, layout: FileLayout, wanted: Sequence[str]) -> Reader:
    """Returns a reader for the format that `layout` names, or that the file has."""
    name = format_of(path, layout)
    reader = pkgutil.resolve_name(f"components.readers.{READERS[name]}")(path, layout, wanted)
    return Nested(reader) if name in ("json", "jsonl") and is_nested(reader) else reader


def format_of(path: str, layout: FileLayout) -> str:
    """Returns the key in `READERS` of a file or a folder of documents."""
    if is_folder(path):
        return "folder"
    if layout.format == "folder":
        raise InputError(Problem("is a file, and data.format is folder. Remove that key.", path))
    if not (layout.format or layout.header or layout.delimiter) and is_fasttext(path, layout):
        return "fasttext"
    if not (layout.format or layout.delimiter) and is_conll(path, layout):
        return "conll"
    name = layout.format or _FORMATS.get(extension(path))
    if name is None:
        message = (
            "its name does not say its format. Weft reads .csv, .tsv, .jsonl, .json, .xlsx and "
            ".parquet: save it as one of those, or set data.format."
        )
        if extension(path) == ".spacy":
            message = (
                "is spaCy's binary format. Write each Doc.to_json() on a line of a .jsonl file."
            )
        if extension(path) in (*MARKDOWN, *HTML):
            message += " To read each file as one text, name the folder that holds them."
        raise InputError(Problem(message, path))
    if name not in ("json", "jsonl"):
        return name
    # Both kinds of JSON go by both extensions.
    head = _head(path, layout).lstrip()
    if name == "jsonl":
        return "json" if re.match(r"\[\s*[{\]]|\{[ \t]*[\r\n]", head) else name
    return "jsonl" if re.match(r"\{[^\r\n]*\}\s*[\r\n]\s*\{", head) else name


def is_plain_text(path: str) -> bool:
    """Returns whether the file may be plain text: its extension is `.txt` or unknown."""
    return not is_folder(path) and (extension(path) == ".txt" or extension(path) not in _FORMATS)


def is_fasttext(path: str, layout: FileLayout) -> bool:
    """Returns whether a file is plain text whose lines have `__label__`, with no header above."""
    if not is_plain_text(path):
        return False
    lines = list(filter(str.strip, re.split("[\r\n]", _head(path, layout))))[:100]
    marked = [bool(FASTTEXT_LABEL.search(line)) for line in lines]
    return any(marked) and (marked[0] or (sum(marked) > len(marked) / 2 and "\t" not in lines[0]))


def is_conll(path: str, layout: FileLayout) -> bool:
    """Returns whether a file's name, or else its first lines, say that it has a word a line."""
    if is_folder(path) or extension(path) in shape.EXTENSIONS:
        return not is_folder(path)
    may_be = is_plain_text(path) or _FORMATS[extension(path)] in ("csv", "tsv")
    return may_be and shape.has_tagged_words(_head(path, layout))


def first_lines(path: str, encoding: str, count: int = 1) -> list[str]:
    """Returns a text file's first lines that are not blank."""
    reader = PlainLines(path, FileLayout(encoding=encoding), ["line"])
    return [cells.values["line"] for cells in itertools.islice(reader.read(reader.start), count)]


def starts_with_header(path: str, encoding: str, names: Iterable[str]) -> bool:
    """Returns whether the first line has one of `names`. On later lines they may be data."""
    cells = re.split("[,;\t]", "".join(first_lines(path, encoding)))
    return not {fold(cell.strip('" ')) for cell in cells}.isdisjoint(map(fold, names))


def _head(path: str, layout: FileLayout) -> str:
    with open_bytes(path) as file:
        try:
            return open_text(file, layout).read(_SNIFFED)
        except UnicodeError:
            return ""  # The reader reports it.
