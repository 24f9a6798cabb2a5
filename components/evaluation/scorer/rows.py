"""Scores an export row by row."""

import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from components.base.jobs import Jobs
from components.base.task_source import load_export
from components.evaluation.scorer.base import SAMPLE_ROWS, Scoring
from components.evaluation.scorer.units import Unit, shown, write_units
from schemas.artifacts.results import ScoresManifest
from schemas.errors import counted
from schemas.records import CELLS
from schemas.roles import Role
from trainer.io import record_io
from trainer.io.exported import BATCH_ROWS


class RowScoring(Scoring):
    def run(self, jobs: Jobs) -> ScoresManifest:
        skipped = sum(jobs.map(self._score, self.shards, self.artefact))
        note = f"{counted(skipped, 'eval row')} without a label left out."
        return ScoresManifest(notes=[note] if skipped else [])

    def sample(self) -> list[dict[str, Any]]:
        rows = itertools.chain.from_iterable(map(record_io.read_rows, self.shards))
        names = [role.name for role in self.source.load().inputs]
        return [
            {name: np.asarray(row[name], object).tolist() for name in names}
            for row in itertools.islice(rows, SAMPLE_ROWS)
        ]

    @property
    def shards(self) -> list[str]:
        return record_io.list_shards(record_io.split_folder(self.examples, "eval"))

    def _score(self, shard: str) -> int:
        """Gives how many rows could not be judged."""
        needed = [role.name for role in self.source.load().roles if role.may_be_empty]
        rows = list(record_io.read_rows(shard))
        judged = [row for row in rows if all(row.get(name) != "" for name in needed)]
        write_units(self.artefact, os.path.basename(shard), self._units(iter(judged)))
        return len(rows) - len(judged)

    def _units(self, rows: Iterator[dict[str, Any]]) -> Iterator[Unit]:
        task, export = self.source.load(), load_export(self.export)
        roles = [r.name for r in task.roles if r.kind not in ("weight", "id") and not r.trains_only]
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            columns = {role: [row[role] for row in batch] for role in roles if role in batch[0]}
            for row, *result in zip(batch, *task.examine(columns, export), strict=True):
                yield Unit(row["id"], json.loads(row[CELLS]), *shown_row(row, task.inputs), *result)


def shown_row(row: Mapping[str, Any], inputs: Sequence[Role]) -> tuple[dict[str, str], int]:
    def described(role: Role) -> str:
        if role.kind == "array":
            return counted(int(row[role.profiled]), "item")
        return f"{row[role.name]:g}" if role.is_number else row[role.name]

    heads, _ = shown({role.name: described(role) for role in inputs})
    return heads, sum(len(row[role.name]) for role in inputs if role.is_text)
