"""Answers each row of a file from an export."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from components import versions
from components.readers.base import fold
from components.readers.table import Table, extension, find_files, open_reader
from schemas import roles
from schemas.data import FileLayout
from schemas.errors import InputError, Problem, listing
from schemas.manifests import ExportManifest
from trainer import storage
from trainer.exported import BATCH_ROWS, Exported


def find_export(model: str) -> tuple[str, ExportManifest]:
    """Takes a version's folder, or the folder above, which stands for its highest version."""
    folder = model if versions.is_export(model) else versions.latest(model)
    if folder is None or not versions.is_export(folder):
        message = "holds no model. Name the folder that `weft run` pushed to, or a version in it."
        raise InputError(Problem(message, folder or model))
    try:
        return folder, storage.read_manifest(folder, ExportManifest)
    except (OSError, ValueError) as error:
        message = f"is no export that this Weft can read: {error}"
        raise InputError(Problem(message, folder)) from None


def predict(model: str, pattern: str) -> Iterator[dict[str, Any]]:
    """Gives the answers in the rows' order. A row without an `id` gets its number, from 1."""
    folder, manifest = find_export(model)
    tables = [_open(path, manifest) for path in find_files([pattern], ())]
    exported = Exported(folder)
    rows = enumerate((values for table in tables for values in _values(table)), 1)
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        columns = {role.name: [row[role.name] for _, row in batch] for role in manifest.inputs}
        answers = exported.answer(columns)
        for index, (number, row) in enumerate(batch):
            answer = {name: _plain(answers[name][index]) for name in manifest.outputs}
            yield {"id": row.get("id") or str(number), **answer}


def _values(table: Table) -> Iterator[dict[str, str | float]]:
    for row in table.rows():
        if row.fault:
            raise InputError(Problem(row.fault, table.path, row.line))
        yield row.values


def _open(path: str, manifest: ExportManifest) -> Table:
    """Reads a file that is laid out like the training files, or has columns named by role."""
    trained, inputs = manifest.layout, [role.name for role in manifest.inputs]
    spellings = {role: (trained.columns.get(role, role), role) for role in [*inputs, "id"]}
    wanted = [name for role in inputs for name in spellings[role]]
    layouts = [FileLayout(), trained]
    if trained.encoding != "utf-8":
        layouts.reverse()
    if extension(path) == ".txt" and len(inputs) == 1 and _has_no_header(path, wanted):
        layouts = [FileLayout(format="lines")]

    failures = []
    for layout in layouts:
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
            return Table(path, chosen, [*manifest.inputs, roles.ID])
        needed = listing(" or ".join(dict.fromkeys(spellings[role])) for role in inputs)
        message = f"needs a header row with the columns: {needed}. It has: {listing(names)}."
        failures.append(InputError(Problem(message, path)))
    raise failures[0]


def _has_no_header(path: str, wanted: list[str]) -> bool:
    """Only the first line counts: further down, a line that says "text" is a text."""
    reader = open_reader(path, FileLayout(format="lines"), ["line"])
    first = "".join(
        cells.values["line"] for cells in itertools.islice(reader.read(reader.start), 1)
    )
    return set(map(fold, wanted)).isdisjoint(map(fold, first.split("\t")))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.floating):
        # The shortest digits that give the same float32 back.
        return float(str(value))
    return value.decode() if isinstance(value, bytes) else value.item()
