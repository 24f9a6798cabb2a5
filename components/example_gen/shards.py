"""The workers' part of ExampleGen: one span of a file becomes one shard of each split."""

import collections
import json
import os
from dataclasses import dataclass, field
from typing import Any

from components.example_gen.splits import choose_split
from components.readers.base import Span
from components.readers.table import Row, Table
from components.readers.values import as_name, as_text
from schemas import records
from schemas.errors import Problem
from trainer import storage
from trainer.record_io import serialise, write_shard

SPAN_ROWS = 20_000
SPAN_SIZE = 8 << 20
PROBLEMS_SHOWN = 10
_SLICE_LENGTH = 200


@dataclass(frozen=True)
class Piece:
    name: str
    """Shards sort by it into the order of their rows."""
    table: Table
    span: Span
    split: str
    shares: dict[str, float]
    """Other splits that take a share of these rows."""


@dataclass
class Tally:
    rows: collections.Counter[str] = field(default_factory=collections.Counter)
    """By split."""
    categories: collections.Counter[tuple[str, str, str]] = field(
        default_factory=collections.Counter
    )
    """Rows by split, role and name."""
    first_seen: dict[tuple[str, str], tuple[str, int]] = field(default_factory=dict)
    """The file and line, by role and name."""
    rejected: int = 0
    problems: list[Problem] = field(default_factory=list)
    """The first few rejections."""

    def add(self, later: "Tally") -> None:
        self.rows += later.rows
        self.categories += later.categories
        self.first_seen = later.first_seen | self.first_seen
        self.rejected += later.rejected
        self.problems = (self.problems + later.problems)[:PROBLEMS_SHOWN]


def plan(table: Table) -> list[Span]:
    return table.reader.spans(SPAN_ROWS, SPAN_SIZE)


def convert(piece: Piece, artefact: str) -> Tally:
    table, tally = piece.table, Tally()
    inputs = [role.name for role in table.columns if role.served]
    categories = [role.name for role in table.columns if role.kind == "category"]
    examples: dict[str, list[bytes]] = collections.defaultdict(list)
    rejected = []

    for row in table.rows(piece.span):
        if row.fault:
            rejected.append(row)
            continue
        split = piece.split
        if piece.shares:
            split = choose_split((row.values[role] for role in inputs), piece.shares)
        examples[split].append(_example(table, row, with_cells=split == "eval"))
        tally.rows[split] += 1
        for role in categories:
            name = str(row.values[role])
            tally.categories[split, role, name] += 1
            tally.first_seen.setdefault((role, name), (table.path, row.line))

    for split, shard in examples.items():
        write_shard(artefact, split, f"{piece.name}.gz", shard)
    if rejected:
        lines = "".join(_rejection(table, row) for row in rejected)
        storage.write_text(os.path.join(artefact, "rejected", f"{piece.name}.jsonl"), lines)
    tally.rejected = len(rejected)
    tally.problems = [
        Problem(str(row.fault), table.path, row.line) for row in rejected[:PROBLEMS_SHOWN]
    ]
    return tally


def _example(table: Table, row: Row, with_cells: bool) -> bytes:
    file = os.path.basename(table.path)
    features: dict[str, Any] = {**row.values, records.FILE: file, records.LINE: row.line}
    features["id"] = row.values.get("id") or f"{file}:{row.line}"
    if with_cells:
        # All columns travel along, so that a new slice reruns only the Evaluator.
        cells = row.cells | {
            column: row.values[role.name] for role, column in table.columns.items()
        }
        short = {name: as_name(as_text(cell)[:_SLICE_LENGTH]) for name, cell in cells.items()}
        features[records.CELLS] = json.dumps(short)
    return serialise(features)


def _rejection(table: Table, row: Row) -> str:
    described = {"file": table.path, "line": row.line, "reason": row.fault, "cells": row.cells}
    return json.dumps(described, default=str) + "\n"
