"""Answers each row of a file from an export."""

import json
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from components.base.task_source import load_export
from components.inference.bulk import Part, Values
from components.readers.base import fold
from components.readers.table import (
    Table,
    extension,
    find_files,
    first_lines,
    is_plain_text,
    open_reader,
    starts_with_header,
)
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, listing
from schemas.sections.data import FileLayout
from schemas.tasks import RetrieveOptions
from trainer.io import storage
from trainer.io.exported import batches


def open_inputs(pattern: str, manifest: ExportManifest, trained: FileLayout) -> list[Table]:
    return [_open(path, manifest, trained) for path in find_files([pattern], ())]


def write_answers(folder: str, rows: Iterable[tuple[int, Values]], out: IO[bytes]) -> int:
    """Writes JSON Lines in the rows' order, and counts them."""
    exported, count = load_export(folder), 0
    manifest = exported.manifest
    for batch in batches(rows):
        columns = {role.name: [row[role.name] for _, row in batch] for role in manifest.inputs}
        answers = exported.answer(columns)
        for index, (number, row) in enumerate(batch):
            answer = {name: _plain(answers[name][index]) for name in manifest.outputs}
            for name, length in manifest.padded.items():
                answer[name] = answer[name][: answer[length]]
            line = json.dumps(ids_of(manifest, number, row) | answer, ensure_ascii=False)
            out.write(f"{line}\n".encode())
        count += len(batch)
    return count


def ids_of(manifest: ExportManifest, number: int, row: Values) -> dict[str, Any]:
    """A row's number stands in for its `id`."""
    others = {role.name: row[role.name] for role in manifest.ids if role.name in row}
    return {"id": "", **others} | {"id": row.get("id") or str(number)}


def write_part(part: Part, folder: str) -> int:
    with storage.create_file(part.path) as file:
        return write_answers(folder, part.rows(), file)


def _open(path: str, manifest: ExportManifest, trained: FileLayout) -> Table:
    """Reads a file that is laid out like the training files, or has columns named by role."""
    inputs = [role.name for role in manifest.inputs]
    spellings = {
        role.name: (trained.columns.get(role.name, role.name), role.name, *role.aliases)
        for role in (*manifest.inputs, *manifest.ids)
    }
    wanted = [name for role in inputs for name in spellings[role]]
    failures = []
    for layout in _layouts(path, trained, wanted, len(inputs)):
        try:
            names = open_reader(path, layout, wanted).names
        except InputError as error:
            failures.append(error)
            continue
        found = set(map(fold, names))
        columns = {
            role: next(name for name in choices if fold(name) in found)
            for role, choices in spellings.items()
            if not found.isdisjoint(map(fold, choices))
        }
        if columns.keys() >= set(inputs):
            chosen = layout.model_copy(update={"columns": columns})
            return Table(path, chosen, [*manifest.inputs, *manifest.ids])
        needed = listing(" or ".join(dict.fromkeys(spellings[role][:2])) for role in inputs)
        message = f"needs a header row with the columns: {needed}. It has: {listing(names)}."
        if isinstance(manifest.task, RetrieveOptions):
            message += " This command scores pairs. For the vectors of texts, use `weft embed`."
        failures.append(InputError(Problem(message, path)))
    raise failures[0]


def _layouts(path: str, trained: FileLayout, wanted: list[str], inputs: int) -> list[FileLayout]:
    """Gives the layouts to try, in order."""
    usual = FileLayout(encoding=trained.encoding)
    may_be_bare = is_plain_text(path) or (trained.header and extension(path) in (".csv", ".tsv"))
    if not may_be_bare or trained.format == "parquet":
        return [usual, trained]
    if starts_with_header(path, trained.encoding, wanted):
        return [usual, trained.model_copy(update={"header": None})]
    first = "".join(first_lines(path, trained.encoding))
    separator = trained.delimiter or ("," if trained.format == "csv" else "\t")
    is_like_training = (trained.header and separator in first) or (
        trained.format == "jsonl" and first.startswith("{")
    )
    if is_plain_text(path) and inputs == 1 and not is_like_training:
        return [usual.model_copy(update={"format": "lines"})]
    return [trained]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.floating):
        # The shortest digits that give the same float32 back.
        return float(str(value))
    return value.decode() if isinstance(value, bytes) else value.item()
