"""Computes an export's answer for each row of a file, or of a table in memory."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

from components.base.exports import load_export
from components.base.json_values import plain
from components.inference.bulk import FILE, LINE, Part, Values
from components.inference.memory_rows import MemoryRows
from components.readers.base import Reader, extension, fold
from components.readers.files import find_files
from components.readers.formats import (
    first_lines,
    is_conll,
    is_fasttext,
    is_plain_text,
    open_reader,
    starts_with_header,
)
from components.readers.table import Table
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, listing
from schemas.roles import Role
from schemas.sections.data import FileLayout
from schemas.tasks import AnswerOptions, RetrieveOptions, TagOptions
from trainer.io import storage
from trainer.io.row_batches import batches

if TYPE_CHECKING:
    from trainer.io.exported import Exported


def open_inputs(
    pattern: str,
    manifest: ExportManifest,
    trained: FileLayout,
    given: Mapping[str, Any] | None = None,
) -> list[Table]:
    """Opens each file that matches `pattern`.

    Args:
        pattern: A path, glob or URI.
        manifest: The model's manifest.
        trained: The layout of the training files.
        given: Keys of a layout that the user has set for these files.
    """
    paths = find_files([pattern], (), may_hold_splits=True)
    return [_open(path, manifest, trained, dict(given or {})) for path in paths]


def open_rows(reader: Reader, manifest: ExportManifest) -> Table:
    """Opens a table in memory, whose columns are named as in training or by role."""
    columns = _columns(reader, manifest, manifest.layout, "needs the columns")
    layout = manifest.layout.model_copy(update={"columns": columns})
    return Table(reader.path, layout, [*manifest.inputs, *manifest.ids], reader)


def answers(export: "Exported", rows: Iterable[tuple[int, Values]]) -> Iterator[dict[str, Any]]:
    """Yields the ids and outputs of each numbered row, in order, as built-in values."""
    manifest, keys = export.manifest, export.manifest.answer_keys
    for batch in batches(rows):
        columns = {role.name: [row[role.name] for _, row in batch] for role in manifest.inputs}
        outputs = export.answer(columns)
        for index, (number, row) in enumerate(batch):
            answer = {name: plain(outputs[name][index, ...]) for name in manifest.outputs}
            for name, length in manifest.padded.items():
                answer[name] = answer[name][: answer[length]]
            for name, fields in manifest.listed.items():
                items = zip(*(answer[output] for output in fields.values()), strict=True)
                answer[name] = [dict(zip(fields, item, strict=True)) for item in items]
            yield ids_of(manifest, number, row) | {name: answer[name] for name in keys}


def write_answers(folder: str, rows: Iterable[tuple[int, Values]], out: IO[bytes]) -> int:
    """Writes the answers as JSON Lines, in the rows' order, and returns how many there were."""
    count = 0
    for answer in answers(load_export(folder), rows):
        out.write(f"{json.dumps(answer, ensure_ascii=False)}\n".encode(errors="backslashreplace"))
        count += 1
    return count


def ids_of(manifest: ExportManifest, number: int, row: Values) -> dict[str, Any]:
    """Returns the row's ids, and its file and line if there are several files.

    A row without an `id` gets its number as one.
    """
    others = {role.name: row[role.name] for role in manifest.ids if role.name in row}
    place = {"file": row[FILE], "line": row[LINE]} if FILE in row else {}
    return {"id": "", **others} | {"id": row.get("id") or str(number)} | place


def write_part(part: Part, folder: str) -> int:
    """Writes the answers of one Beam worker's rows, and returns how many there were."""
    with storage.create_file(part.path) as file:
        return write_answers(folder, part.rows(), file)


def _open(path: str, manifest: ExportManifest, trained: FileLayout, given: dict[str, Any]) -> Table:
    """Opens a file that is laid out like the training files, or has columns named by role."""
    named = given.pop("columns", {})
    trained = trained.model_copy(update={**given, "columns": trained.columns | named})
    wanted = [name for role in manifest.inputs for name in _spellings(role, trained)]
    failures = []
    for likely in _layouts(path, trained, wanted, len(manifest.inputs)):
        layout = likely.model_copy(update=given)
        try:
            reader = open_reader(path, layout, wanted)
            columns = _columns(reader, manifest, trained, "needs a header row with the columns")
        except InputError as error:
            failures.append(error)
            continue
        if isinstance(manifest.task, TagOptions | AnswerOptions):
            reader.keep_spaces()
        chosen = layout.model_copy(update={"columns": columns | named})
        return Table(path, chosen, [*manifest.inputs, *manifest.ids], reader)
    raise failures[0]


def _columns(
    reader: Reader, manifest: ExportManifest, trained: FileLayout, demand: str
) -> dict[str, str]:
    """Returns the column of each role. `demand` begins the error if an input has none."""
    found, columns = set(map(fold, reader.names)), {}
    for role in (*manifest.inputs, *manifest.ids):
        names = [*_spellings(role, trained), reader.usual.get(role.name, role.name)]
        if present := [name for name in names if fold(name) in found]:
            columns[role.name] = present[0]
    if all(role.name in columns for role in manifest.inputs):
        return columns
    needed = (" or ".join(dict.fromkeys(_spellings(own, trained)[:2])) for own in manifest.inputs)
    message = f"{demand}: {listing(needed)}. It has: {listing(reader.names)}."
    if isinstance(manifest.task, RetrieveOptions):
        message += " This command scores pairs. For the vectors of texts, use `weft embed`."
    elif not isinstance(reader, MemoryRows):
        role = next(own for own in manifest.inputs if own.name not in columns)
        message += (
            f" To read another column, set data.columns.{role.name}.{reader.if_a_column_lacks}"
        )
    raise InputError(Problem(message, reader.path))


def _spellings(role: Role, trained: FileLayout) -> Sequence[str]:
    return (trained.column(role.name) or role.name, role.name, *role.aliases)


def _layouts(path: str, trained: FileLayout, wanted: list[str], inputs: int) -> list[FileLayout]:
    """Returns the layouts to try, in order."""
    usual = FileLayout(
        encoding=trained.encoding, escape=trained.escape, quoted=trained.quoted or None
    )
    if (is_fasttext(path, usual) or is_conll(path, usual)) and not trained.header:
        return [usual]
    may_be_bare = is_plain_text(path) or (trained.header and extension(path) in (".csv", ".tsv"))
    if not may_be_bare or trained.format == "parquet":
        return [usual, trained]
    if starts_with_header(path, trained.encoding, wanted):
        return [usual, trained.model_copy(update={"header": None})]
    first = "".join(first_lines(path, trained.encoding))
    separator = trained.delimiter or ("," if trained.format == "csv" else "\t")
    is_like_training = (trained.header and separator in first) or (
        trained.format in ("jsonl", "json") and first.startswith(("{", "["))
    )
    if is_plain_text(path) and inputs == 1 and not is_like_training:
        return [usual.model_copy(update={"format": "lines"})]
    return [trained]
