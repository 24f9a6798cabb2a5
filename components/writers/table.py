"""Writes rows in the format that a file's suffix names."""

import contextlib
import gzip
import itertools
import os
import pkgutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, cast

from components.writers.base import Row, UnwritableError, Writer
from components.writers.staging import staged
from schemas.errors import InputError, Problem, listing
from schemas.sections.base import is_uri
from trainer.io import storage

# Writers are imported by name on demand, so that Arrow is imported only for Parquet files.
TABLE_WRITERS = {
    ".csv": "delimited:write_csv",
    ".tsv": "delimited:write_tsv",
    ".xlsx": "workbook:write",
    ".parquet": "parquet:write",
}


def write_rows(path: str, rows: Iterable[Row], columns: Sequence[str] | None = None) -> int:
    """Writes rows to a file, which appears whole or not at all. Memory use is flat.

    Args:
        path: A path or URI. `.csv`, `.tsv`, `.xlsx` and `.parquet` give those formats, and any
            other suffix gives JSON Lines. A further `.gz` compresses the file.
        rows: Mappings from column name to value. A column that a row lacks is left empty.
        columns: A table's columns, in order. By default they are the keys of the first row.

    Returns:
        The number of rows.

    Raises:
        InputError: If the file cannot be written, or the rows do not fit its format.
        ValueError: If a table's row has a key that is none of the columns.
    """
    stream, count = iter(rows), 0
    first = list(itertools.islice(stream, 1))
    names = list(columns if columns is not None else first[0] if first else ())
    known = set(names) if is_table(path) else None

    def checked() -> Iterator[Row]:
        nonlocal count
        for row in itertools.chain(first, stream):
            if known is not None and not known.issuperset(row):
                raise ValueError(f"`columns` lacks {listing(row.keys() - known)}.")
            count += 1
            yield row

    module = TABLE_WRITERS.get(suffix(path), "json_lines:write")
    write: Writer = pkgutil.resolve_name(f"components.writers.{module}")
    with _refusing(path), staged(path) as (scratch, whole), contextlib.ExitStack() as stack:
        local = stack.enter_context(tempfile.TemporaryDirectory()) if is_uri(path) else scratch
        file = stack.enter_context(storage.create_file(whole))
        if path.lower().endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, file, 0)))
        write(file, names, checked(), local)
    return count


def check_fits(path: str, rows: int) -> None:
    """Raises `InputError` if the file's format cannot hold so many rows."""
    if suffix(path) == ".xlsx":
        from components.writers import workbook

        with _refusing(path):
            workbook.check_row_count(rows)


def is_table(path: str) -> bool:
    """Returns whether `write_rows` gives this file a table's format, and not JSON Lines."""
    return suffix(path) in TABLE_WRITERS


def suffix(path: str) -> str:
    """Returns the file's lower-cased suffix, ignoring a final `.gz`."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def kept_names(theirs: Iterable[str], ours: Iterable[str]) -> dict[str, str]:
    """Returns a name for each of an input's columns, such that none is lost to an added column.

    An input column `label` becomes `input_label` if `ours` has `label`, in any letter case.
    """
    names, added = list(theirs), {name.casefold() for name in ours}
    taken, kept = added | {name.casefold() for name in names}, {}
    for name in names:
        kept[name] = name
        if name.casefold() in added:
            while kept[name].casefold() in taken:
                kept[name] = f"input_{kept[name]}"
            taken.add(kept[name].casefold())
    return kept


@contextlib.contextmanager
def _refusing(path: str) -> Iterator[None]:
    try:
        yield
    except UnwritableError as error:
        raise InputError(Problem(str(error), path)) from None
