"""Writes a dual encoder's vectors of a corpus, or of queries, as Parquet."""

import collections
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from components.base.task_source import load_export
from components.inference.bulk import Part, Values
from components.readers.table import Table, extension, find_files, first_lines
from components.readers.tables import open_texts
from components.search.entries import document_text
from schemas import roles
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem
from schemas.sections.data import FileLayout
from schemas.tasks import RetrieveOptions
from trainer.io import storage
from trainer.io.exported import batches


def open_corpus(
    pattern: str, folder: str, manifest: ExportManifest, trained: FileLayout, role: str
) -> list[Table]:
    """`role` is `document` or `query`. A file may be laid out like the training files."""
    if not isinstance(manifest.task, RetrieveOptions):
        message = f"is a {manifest.task.type} model. Only one of the task retrieve has vectors."
        raise InputError(Problem(message, folder))
    name, *others = roles.CORPUS if role == "document" else roles.QUERIES
    wanted = [replace(name, required=False), *others]

    def open_one(path: str) -> Table:
        usual = FileLayout(encoding=trained.encoding)
        if extension(path) == ".txt" and "\t" not in "".join(first_lines(path, usual.encoding)):
            return Table(path, usual.model_copy(update={"format": "lines"}), others[:1])
        try:
            return open_texts(path, trained, wanted)
        except InputError:
            return open_texts(path, usual, wanted)

    return [open_one(path) for path in find_files([pattern], ())]


def write_vectors(part: Part, folder: str, role: str) -> collections.Counter[str]:
    """Counts the `texts`, the `vectors`, and the texts that were `cut`."""
    counts: collections.Counter[str] = collections.Counter()
    tables = []
    for batch in batches(part.rows()):
        ids = np.array([row.get(f"{role}_id") or str(number) for number, row in batch], object)
        answer = load_export(folder).answer(
            {role: [_text(row, role) for _, row in batch]}, f"{role}_vectors"
        )
        tables.append(_by_window(ids, answer) if role == "document" else _by_text(ids, answer))
        counts.update(texts=len(batch), vectors=len(tables[-1]))
        counts.update(cut=int(np.count_nonzero(answer.get("unread_tokens", 0))))
    with storage.create_file(part.path) as file:
        pq.write_table(pa.concat_tables(tables), file)
    return counts


def merge(paths: Iterable[str], target: str) -> None:
    """Holds one part in memory at a time."""
    tables = (pq.read_table(pa.BufferReader(storage.read_bytes(path))) for path in paths)
    first = next(tables)
    with storage.create_file(target) as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _text(row: Values, role: str) -> str:
    return document_text(row) if role == "document" else row[role]


def _by_text(ids: np.ndarray, answer: Mapping[str, np.ndarray]) -> pa.Table:
    return pa.table({"id": ids, "vector": _vectors(answer["vector"])})


def _by_window(ids: np.ndarray, answer: Mapping[str, np.ndarray]) -> pa.Table:
    real = rows, windows = np.nonzero(answer["window_starts"] >= 0)
    return pa.table(
        {
            "id": ids[rows],
            "window": windows.astype(np.int32),
            "start": answer["window_starts"][real],
            "end": answer["window_ends"][real],
            "vector": _vectors(answer["window_vectors"][real]),
        }
    )


def _vectors(rows: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
