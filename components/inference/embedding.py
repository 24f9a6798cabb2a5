"""Writes a dual encoder's vectors of a corpus, or of queries, as Parquet."""

import collections
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from components.base.exports import load_export
from components.inference.bulk import Part, Values
from components.readers.base import Reader, extension, fold
from components.readers.files import find_files, is_folder
from components.readers.formats import first_lines
from components.readers.table import Table
from components.readers.tables import open_texts
from components.readers.values import document_text
from schemas import roles
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, listing
from schemas.sections.data import FileLayout
from schemas.tasks import RetrieveOptions
from trainer.io import storage
from trainer.io.row_batches import batches

if TYPE_CHECKING:
    from trainer.io.exported import Exported

Batch = Sequence[tuple[int, Values]]
"""Rows, each with its number."""


def open_corpus(
    pattern: str,
    folder: str,
    manifest: ExportManifest | None,
    trained: FileLayout,
    role: str,
    given: Mapping[str, Any] | None = None,
) -> list[Table]:
    """Opens the files of documents or queries, as `role` says.

    A file may be laid out like the training files, or have columns named by role. `given` has the
    keys of a layout that the user has set for these files.
    """
    wanted = _roles(folder, manifest, role)

    def open_one(path: str) -> Table:
        usual = FileLayout(encoding=trained.encoding)
        if given:
            columns = {own: name for own, name in trained.columns.items() if own in (role, "title")}
            with contextlib.suppress(InputError):
                return Table(path, usual.model_copy(update={"columns": columns, **given}), wanted)
            return Table(path, usual.model_copy(update=given), wanted)
        is_text = extension(path) == ".txt" and not is_folder(path)
        if is_text and "\t" not in "".join(first_lines(path, usual.encoding)):
            return Table(path, usual.model_copy(update={"format": "lines"}), wanted[1:2])
        try:
            return open_texts(path, trained, wanted)
        except InputError:
            return open_texts(path, usual, wanted)

    return [open_one(path) for path in find_files([pattern], (), may_hold_splits=True)]


def open_rows(reader: Reader, folder: str, manifest: ExportManifest, role: str) -> Table:
    """Opens a table in memory, whose columns are named as in training or by role."""
    wanted, present = _roles(folder, manifest, role), set(map(fold, reader.names))
    trained = {own: manifest.layout.column(own) for own in manifest.layout.columns}
    layout = FileLayout(
        columns={r: own for r, own in trained.items() if own and fold(own) in present}
    )
    try:
        return Table(reader.path, layout, wanted, reader)
    except InputError:
        names = " or ".join([role, *wanted[1].aliases])
        message = f"needs one column called {names}. It has: {listing(reader.names)}."
        raise InputError(Problem(message, reader.path)) from None


def embed(export: "Exported", batch: Batch, role: str) -> dict[str, np.ndarray]:
    """Returns the outputs of the export's `document_vectors` or `query_vectors` signature."""
    return export.answer({role: [_text(row, role) for _, row in batch]}, f"{role}_vectors")


def vector_table(batch: Batch, answer: Mapping[str, np.ndarray], role: str) -> pa.Table:
    """Returns a table with one row for each query, or for each window of each document."""
    names = np.array(ids(batch, role), object)
    if role == "query":
        return pa.table({"id": names, "vector": _vectors(answer["vector"])})
    real = rows, windows = np.nonzero(answer["window_starts"] >= 0)
    starts, ends = answer["window_starts"][real], answer["window_ends"][real]
    texts = [_text(row, role) for _, row in batch]
    passages = [texts[row][start:end] for row, start, end in zip(rows, starts, ends, strict=True)]
    columns = names[rows], windows.astype(np.int32), starts, ends, np.array(passages, object)
    return window_table(*columns, vectors=answer["window_vectors"][real])


def window_table(*columns: np.ndarray, vectors: np.ndarray) -> pa.Table:
    """Returns the table of windows, given their ids, numbers, starts, ends and passages."""
    named = dict(zip(("id", "window", "start", "end", "passage"), columns, strict=True))
    return pa.table(named | {"vector": _vectors(vectors)})


def ids(batch: Batch, role: str) -> list[str]:
    """Returns each row's id, or else its number."""
    return [row.get(f"{role}_id") or str(number) for number, row in batch]


def write_vectors(part: Part, folder: str, role: str) -> collections.Counter[str]:
    """Writes one part's vectors. Returns the numbers of `texts`, `vectors` and `cut` texts."""
    counts: collections.Counter[str] = collections.Counter()
    tables = []
    for batch in batches(part.rows()):
        answer = embed(load_export(folder), batch, role)
        tables.append(vector_table(batch, answer, role))
        counts.update(texts=len(batch), vectors=len(tables[-1]))
        counts.update(cut=int(np.count_nonzero(answer.get("unread_tokens", 0))))
    with storage.create_file(part.path) as file:
        pq.write_table(pa.concat_tables(tables), file)
    return counts


def merge(paths: Iterable[str], target: str) -> None:
    """Joins Parquet files into one, holding only one of them in memory at a time."""
    tables = (pq.read_table(pa.BufferReader(storage.read_bytes(path))) for path in paths)
    first = next(tables)
    with storage.create_file(target) as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _roles(folder: str, manifest: ExportManifest | None, role: str) -> list[roles.Role]:
    """Returns the roles to read: an optional id, the text, and for a document its title."""
    if manifest and not isinstance(manifest.task, RetrieveOptions):
        message = f"is a {manifest.task.type} model. Only one of the task retrieve has vectors."
        raise InputError(Problem(message, folder))
    name, *others = roles.CORPUS if role == "document" else roles.QUERIES
    return [replace(name, required=False), *others]


def _text(row: Values, role: str) -> str:
    return document_text(row) if role == "document" else row[role]


def _vectors(rows: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
