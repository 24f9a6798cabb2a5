"""Scores an export row by row."""

import itertools
import json
import os
from collections.abc import Iterator

from components.jobs import Jobs
from components.scorer.base import SAMPLE_ROWS, Scoring
from components.scorer.units import Unit, shown, write_units
from components.task_source import load_export
from schemas.records import CELLS
from schemas.results import ScoresManifest
from trainer import record_io
from trainer.exported import BATCH_ROWS


class RowScoring(Scoring):
    def run(self, jobs: Jobs) -> ScoresManifest:
        jobs.map(self._score, self._shards(), self.artefact)
        return ScoresManifest()

    def sample(self) -> list[dict[str, str]]:
        rows = itertools.chain.from_iterable(map(record_io.read_rows, self._shards()))
        names = [role.name for role in self.source.load().inputs]
        return [{name: row[name] for name in names} for row in itertools.islice(rows, SAMPLE_ROWS)]

    def _shards(self) -> list[str]:
        return record_io.list_shards(record_io.split_folder(self.examples, "eval"))

    def _score(self, shard: str) -> None:
        write_units(self.artefact, os.path.basename(shard), self._units(shard))

    def _units(self, shard: str) -> Iterator[Unit]:
        task, export, rows = (
            self.source.load(),
            load_export(self.export),
            record_io.read_rows(shard),
        )
        roles = [role.name for role in task.roles if role.kind != "weight" and role.kind != "id"]
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            examined = task.examine({role: [row[role] for row in batch] for role in roles}, export)
            for row, *result in zip(batch, *examined, strict=True):
                inputs = shown({role.name: str(row[role.name]) for role in task.inputs})
                yield Unit(row["id"], json.loads(row[CELLS]), *inputs, *result)
