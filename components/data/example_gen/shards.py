"""The workers' part of ExampleGen: turns a span, or some small files, into a shard per split."""

import collections
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from components.data.example_gen.rejections import REPAIRED, Rejected, Rejection
from components.data.example_gen.splits import Copies, choose_row_split, choose_split, row_key
from components.readers.base import Span
from components.readers.survey import Survey
from components.readers.table import Row, Table
from components.readers.values import as_name, as_text, category_names
from schemas import records
from trainer.io import folders
from trainer.io.record_io import list_shards, serialise, split_folder, write_shard

SPAN_ROWS = 20_000
SPAN_SIZE = 8 << 20
_SLICE_LENGTH = 200


@dataclass(frozen=True)
class Piece:
    """A span of rows in one file."""

    name: str
    """Names its shard. Sorted by name, the shards are in the order of their rows."""
    table: Table
    span: Span
    split: str
    """Its table's key in the spec's `data`."""
    shares: dict[str, float]
    """Other splits that take a share of these rows."""
    earlier: Copies | None = None
    """For a table that is split by row: how many copies of its bundle's rows came before it."""


@dataclass
class Tally:
    """Counts of the rows that were read."""

    rows: collections.Counter[str] = field(default_factory=collections.Counter)
    """By split."""
    unlabelled: collections.Counter[str] = field(default_factory=collections.Counter)
    categories: collections.Counter[tuple[str, str, str]] = field(
        default_factory=collections.Counter
    )
    """Rows by split, role and name."""
    first_seen: dict[tuple[str, str], tuple[str, int]] = field(default_factory=dict)
    """The file and line, by role and name."""
    rejected: Rejected = field(default_factory=Rejected)
    survey: Survey = field(default_factory=Survey)

    def add(self, later: "Tally") -> None:
        self.rows += later.rows
        self.unlabelled += later.unlabelled
        self.categories += later.categories
        self.first_seen = later.first_seen | self.first_seen
        self.rejected.add(later.rejected)
        self.survey += later.survey


def plan(table: Table, rows: int, size: int) -> list[Span]:
    """Returns a file's spans of about `rows` rows or `size` characters."""
    return table.reader.spans(rows, size)


def bundle(pieces: Sequence[Piece], sizes: Mapping[str, int]) -> list[list[Piece]]:
    """Puts small files together, since some records and metrics need a shard's other rows.

    `sizes` are those of the whole files as stored, which may be compressed.
    """
    bundles: list[list[Piece]] = []
    room = 0
    for piece in pieces:
        is_whole = piece.span == piece.table.reader.start
        size = sizes[piece.table.path] if is_whole else SPAN_SIZE
        if size > room or not bundles or bundles[-1][0].split != piece.split:
            bundles.append([])
            room = SPAN_SIZE // 4
        bundles[-1].append(piece)
        room -= size
    return bundles


def count_copies(pieces: Sequence[Piece]) -> Copies:
    """Counts the equal rows of a bundle that is to be split."""
    rows = (
        (item.table, row) for item in pieces if item.shares for row in item.table.rows(item.span)
    )
    return Copies(row_key(table, row) for table, row in rows if not row.fault)


def by_row(bundles: Sequence[list[Piece]], counts: Sequence[Copies]) -> list[list[Piece]]:
    """Returns the bundles set to be split by row, given each one's `count_copies`."""
    total, marked = Copies(), []
    for pieces, own in zip(bundles, counts, strict=True):
        earlier = Copies({key: total[key] for key in own if key in total})
        marked.append([replace(piece, earlier=earlier) for piece in pieces])
        total.update(own)
    return marked


def convert(pieces: Sequence[Piece], artefact: str) -> Tally:
    """Writes a bundle's rows as examples into the folder `artefact`, and returns their counts."""
    first, tally = pieces[0], Tally()
    roles = [*first.table.columns, *first.table.lacking]
    inputs = [r.name for r in roles if r.groups] or [r.name for r in roles if r.served]
    categories = [role for role in roles if role.is_category]
    examples: dict[str, list[bytes]] = collections.defaultdict(list)
    rejected, repaired, seen = [], [], Copies(first.earlier)

    for table, row in ((item.table, row) for item in pieces for row in item.table.rows(item.span)):
        tally.survey.add(table, row)
        if row.fault:
            rejected += [] if row.is_unlabelled else [Rejection.of(table, row)]
            continue
        repaired += [Rejection.of(table, row)._replace(reason=own.message) for own in row.repairs]
        split = first.split
        if first.shares and first.earlier is not None:
            split = choose_row_split(row_key(table, row), seen, first.shares)
        elif first.shares:
            split = choose_split((row.values[role] for role in inputs), first.shares)
        examples[split].append(_example(table, row, with_cells=split == "eval"))
        tally.rows[split] += 1
        for role in categories:
            tally.unlabelled[split] += role.may_be_empty and not row.values[role.name]
            for name in category_names(role, row.values[role.name]):
                tally.categories[split, role.name, name] += 1
                tally.first_seen.setdefault((role.name, name), (table.path, row.line))

    for split, shard in examples.items():
        write_shard(artefact, split, f"{first.name}.gz", shard)
    tally.rejected = Rejected.store(artefact, first.name, rejected)
    Rejected.store(artefact, first.name, repaired, REPAIRED)
    return tally


def train_on_validation(artefact: str, tally: Tally) -> None:
    """Moves the validation split's shards into the training split, and their counts in `tally`."""
    source, target = (split_folder(artefact, split) for split in ("validation", "train"))
    for path in list_shards(source):
        folders.make(target)
        name = os.path.basename(path).replace(".gz", "-more.gz")
        folders.rename(path, os.path.join(target, name))
    folders.remove(source)
    for counts in (tally.rows, tally.unlabelled):
        counts["train"] += counts.pop("validation", 0)
    for split, role, name in [key for key in tally.categories if key[0] == "validation"]:
        tally.categories["train", role, name] += tally.categories.pop((split, role, name))


def short_cells(table: Table, row: Row) -> dict[str, str]:
    """Returns every column's value, shortened to the name of its slice."""
    read = {
        column: len(row.values[role.name]) if role.kind == "array" else row.values[role.name]
        for role, column in table.columns.items()
        if not role.of
    }
    cells = row.cells | read
    texts = {name: as_text(cell)[:_SLICE_LENGTH] for name, cell in cells.items()}
    labels = [column for role, column in table.columns.items() if role.is_category]
    return {name: text if name in labels else as_name(text) for name, text in texts.items()}


def _example(table: Table, row: Row, with_cells: bool) -> bytes:
    file = table.reader.name
    features: dict[str, Any] = {**row.values, records.FILE: file, records.LINE: row.line}
    features["id"] = row.values.get("id") or f"{file}:{row.line}"
    for role in table.columns:
        if role.kind == "array":
            features[role.profiled] = float(len(row.values[role.name]))
    if with_cells:
        # Eval rows keep all their columns, so that a new slice reruns only the Evaluator.
        features[records.CELLS] = json.dumps(short_cells(table, row))
    return serialise(features)
