"""Scores an export row by row."""

import collections
import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from components.base.jobs import Jobs
from components.base.task_source import load_export
from components.data.overlap import row_digests
from components.evaluation.scorer.base import SAMPLE_ROWS, Scoring
from components.evaluation.scorer.renames import RenamedExport
from components.evaluation.scorer.units import Unit, shown, write_units
from schemas.artifacts.results import ScoresManifest
from schemas.errors import counted
from schemas.records import CELLS
from schemas.roles import Role
from schemas.spans import Annotation
from trainer.io import record_io
from trainer.io.exported import BATCH_ROWS, Exported
from trainer.metrics.marks import Marked


class RowScoring(Scoring):
    def run(self, jobs: Jobs) -> ScoresManifest:
        skipped = sum(jobs.map(self._score, self.shards, self.artefact), collections.Counter[str]())
        notes = [f"{counted(count, 'eval row')} {why} left out." for why, count in skipped.items()]
        return ScoresManifest(notes=notes)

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

    def _score(self, shard: str) -> collections.Counter[str]:
        """Scores one shard. Returns how many rows were left out, by reason."""
        roles, skipped = self.source.load().roles, collections.Counter[str]()
        is_multi_label = any(role.name == "label" and role.kind == "categories" for role in roles)
        has_entities = any(role.kind == "entities" for role in roles)

        def judged() -> Iterator[dict[str, Any]]:
            for row in record_io.read_rows(shard):
                if any(row.get(role.name) == "" for role in roles if role.may_be_empty):
                    skipped["without a label"] += 1
                elif has_entities and self.retired:
                    spans, words = Annotation.parse(row["label"])
                    left = [span for span in spans if span.label not in self.retired]
                    yield row | {"label": Annotation(left, words).stored()}
                elif is_multi_label:
                    kept = (name for name in row["label"].split("\n") if name not in self.retired)
                    yield row | {"label": "\n".join(kept)}
                elif self.retired and row["label"] in self.retired:
                    skipped["with a retired label"] += 1
                else:
                    yield row

        write_units(self.artefact, os.path.basename(shard), self._units(judged()))
        return skipped

    def _units(self, rows: Iterator[dict[str, Any]]) -> Iterator[Unit]:
        task, export = self.source.load(), load_export(self.export)
        if self.renames:
            export = cast(Exported, RenamedExport(export, self.renames))
        roles = [r.name for r in task.roles if r.kind not in ("weight", "id") and not r.trains_only]
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            columns = {role: [row[role] for row in batch] for role in roles if role in batch[0]}
            examined = task.examine(columns, export)
            marks = examined.marks if isinstance(examined, Marked) else [None] * len(batch)
            for row, own, *result in zip(batch, marks, *examined, strict=True):
                unit = Unit(
                    row["id"], json.loads(row[CELLS]), *shown_row(row, task.inputs), *result
                )
                yield unit._replace(digests=row_digests(row, task.options.chosen_roles), marks=own)


def shown_row(row: Mapping[str, Any], inputs: Sequence[Role]) -> tuple[dict[str, str], int]:
    def described(role: Role) -> str:
        if role.kind == "array":
            return counted(int(row[role.profiled]), "item")
        return f"{row[role.name]:g}" if role.is_number else row[role.name]

    heads, _ = shown({role.name: described(role) for role in inputs})
    return heads, sum(len(row[role.name]) for role in inputs if role.is_text)
