"""Scores an export that ranks, on flat rows: those of one query are its candidates."""

import collections
import hashlib
import json
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import apache_beam as beam

from components.base.jobs import Jobs, Reports
from components.base.task_source import load_export
from components.data.overlap import row_digests
from components.evaluation.scorer.rows import RowScoring
from components.evaluation.scorer.units import ranking_unit, write_units
from components.inference.bulk import Values
from components.readers.values import spelled
from schemas.artifacts.results import ScoresManifest
from schemas.errors import InputError, Problem, counted
from schemas.records import CELLS, FILE, LINE
from trainer.io import record_io
from trainer.io.exported import batches
from trainer.metrics.ranking import RankingMetrics

_SHARDS_A_BUCKET = 4
_HIGHEST_CHANCE = 0.9


class GroupScoring(RowScoring):
    """A query that has only matches is filled up to `depth` with other queries' candidates."""

    def run(self, jobs: Jobs) -> ScoresManifest:
        reports, buckets = Reports(self.artefact), math.ceil(len(self.shards) / _SHARDS_A_BUCKET)
        with jobs.pipeline() as pipeline:
            _ = (
                pipeline
                | beam.Create(self.shards)
                | beam.FlatMap(self._by_bucket, buckets)
                | beam.GroupByKey()
                | beam.MapTuple(lambda key, rows: reports.send(str(key), self._rank(key, rows)))
            )
        totals = sum(reports.collect(), collections.Counter[str]())
        if not (queries := totals["queries"]):
            message = "no query has a row with the label 1, so nothing can be ranked. Add matches."
            raise InputError(Problem(message, key=("data", "eval")))
        main = next(iter(self.source.load().directions))
        if totals["chance"] > _HIGHEST_CHANCE * queries:
            message = (
                f"nearly all of a query's rows are matches, so any order has a high {main}. Give "
                "them a `label` of 1 or 0, or raise evaluate.depth."
            )
            raise InputError(Problem(message, key=("data", "eval")))
        note = (
            f"Each query ranked {totals['candidates'] / queries:.3g} candidates on average"
            f"{', its own and those of other queries' * bool(totals['filled'])}."
        )
        warning = f"{counted(totals['hopeless'], 'eval query')} without a match left out."
        warnings = [warning] if totals["hopeless"] else []
        return ScoresManifest(unit="queries", notes=[note], warnings=warnings)

    def _digest(self, row: Values, of_query: bool) -> str:
        names = [role.name for role in self.source.load().inputs if role.groups == of_query]
        values = "\0".join(spelled(row[name]).strip() for name in names)
        return hashlib.blake2b(values.encode(), digest_size=8).hexdigest()

    def _by_bucket(self, shard: str, buckets: int) -> Iterator[tuple[int, Values]]:
        for row in record_io.read_rows(shard):
            yield int(self._digest(row, True), 16) % buckets, row

    def _rank(self, bucket: int, rows: Iterable[Values]) -> collections.Counter[str]:
        task, totals = self.source.load(), cast(Any, collections.Counter())
        metrics = cast(RankingMetrics, task.metrics)
        queries: dict[str, dict[str, Values]] = collections.defaultdict(dict)
        for row in sorted(rows, key=lambda row: (row[FILE], row[LINE], row["id"])):
            queries[self._digest(row, True)].setdefault(self._digest(row, False), row)
        pool = {key: row for own in queries.values() for key, row in own.items()}
        keys, units = list(pool), []

        for query, own in queries.items():
            grades = {key: row.get("label", 1.0) for key, row in own.items()}
            if not any(grades.values()):
                totals["hopeless"] += 1
                continue
            candidates = list(own)
            if all(grades.values()) and len(own) < self.depth:
                drawn = random.Random(query).sample(keys, min(self.depth, len(keys)))
                candidates += [key for key in drawn if key not in own][: self.depth - len(own)]
            first = next(iter(own.values()))
            asked = {role.name: first[role.name] for role in task.inputs if role.groups}
            scores = self._scores([pool[key] | asked for key in candidates])
            hits = list(zip(scores, candidates, strict=True))
            names = {key: _name(own.get(key) or pool[key]) for key in candidates}
            unit = (first.get("query_id") or first["id"], json.loads(first[CELLS]), asked)
            digests = [
                d for row in own.values() for d in row_digests(row, task.options.chosen_roles)
            ]
            units.append(
                ranking_unit(*unit, metrics, hits, grades, names)._replace(digests=digests)
            )
            totals.update(queries=1, candidates=len(hits), filled=len(hits) > len(own))
            totals["chance"] += units[-1].random_order[0]
        write_units(self.artefact, f"{bucket:06}.gz", units)
        return totals

    def _scores(self, rows: Sequence[Values]) -> list[float]:
        export = load_export(self.export)
        names = [role.name for role in export.manifest.inputs]
        parts = ({name: [row[name] for row in batch] for name in names} for batch in batches(rows))
        return [float(score) for part in parts for score in export.answer(part)["score"]]


def _name(row: Values) -> str:
    return row.get("product_id") or row["id"]
