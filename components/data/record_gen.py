"""The RecordGen component."""

import collections
import functools
import math
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf
from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.task_source import TaskSource
from components.data.anomalies import refuse_blocking
from components.data.example_gen.component import describe
from components.readers.survey import PLACES_KEPT, Place, Places
from schemas import roles
from schemas.artifacts.manifests import RecordsManifest
from schemas.errors import InputError, Problem
from schemas.records import FILE, LINE
from schemas.steps.data import RecordGenConfig
from trainer.io import record_io, storage
from trainer.tasks.hook_defaults import HookDefaults
from trainer.tasks.protocols import (
    ReadsAddedColumns,
    SizesRecordBatches,
    WarnsAboutRows,
    implements,
)

# The Evaluator asks the export with raw rows, so the eval split needs no records.
SPLITS = ("train", "validation")
_ROWS = "{rows}"
_LEAST_ROWS = 8
"""The smallest batch to split down to, since a record may use the other rows of its batch."""


def build_shard(
    piece: tuple[str, str], source: TaskSource, artefact: str, seed: int = 0
) -> tuple[int, collections.Counter[str]]:
    """Turns a shard of examples into records. Returns their count, and each warning's."""
    built = _build(piece, source, artefact, seed)
    return built.records, collections.Counter({k: own.count for k, own in built.caveats.items()})


@dataclass
class _Built:
    rows: int = 0
    records: int = 0
    caveats: dict[str, Places] = field(default_factory=dict)


def _build(piece: tuple[str, str], source: TaskSource, artefact: str, seed: int) -> _Built:
    split, path = piece
    name = os.path.basename(path)
    build, task = _builder(source), source.load()
    sizes = task if implements(task, SizesRecordBatches) else HookDefaults()
    built = _Built()

    def records() -> Iterator[bytes]:
        for number, examples in enumerate(_batches(path, sizes.rows_at_once, sizes.bytes_at_once)):
            # The seed depends on the shard, so the records do not depend on which worker makes
            # them.
            place = zlib.crc32(f"{split}/{name}".encode())
            serialised, marked = build(
                examples, tf.constant([seed << 32 | place, number], tf.int64)
            )
            built.rows += len(examples)
            built.records += len(serialised)
            for phrase, rows in marked.items():
                found = _places(examples, rows.numpy(), is_cited=_ROWS in phrase)
                built.caveats[phrase] = built.caveats.get(phrase, Places()) + found
            yield from serialised.numpy()

    record_io.write_shard(artefact, split, name, records())
    return built


def _places(examples: tf.Tensor, is_marked: np.ndarray, is_cited: bool) -> Places:
    """Counts the marked rows, and finds the file and the line of the first few."""
    chosen = examples.numpy()[np.flatnonzero(is_marked)[:PLACES_KEPT]] if is_cited else ()
    rows = (tf.train.Example.FromString(own).features.feature for own in chosen)
    first: list[Place] = [
        (row[FILE].bytes_list.value[0].decode(), row[LINE].int64_list.value[0]) for row in rows
    ]
    return Places(int(is_marked.sum()), first)


def _batches(path: str, most: int, size: int) -> Iterator[tf.Tensor]:
    """Yields batches of at most `most` rows, and splits those with over `size` bytes."""
    for rows in record_io.read_shards(path).batch(most):
        total = int(tf.reduce_sum(tf.strings.length(rows)))
        count = max(min(math.ceil(total / size), len(rows) // _LEAST_ROWS), 1)
        yield from (rows[first::count] for first in range(count))


@functools.lru_cache(maxsize=1)
def _builder(source: TaskSource) -> Any:
    task = source.load()
    read = [role for role in task.roles if role.kind != "id"]
    added = task.added if implements(task, ReadsAddedColumns) else ()

    def build(examples: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, Mapping[str, tf.Tensor]]:
        raw = record_io.parse_columns(examples, [*read, *added, roles.ID, roles.WEIGHT])
        columns = task.context.analysis.apply(raw)
        common = {"id": columns["id"], "weight": columns["weight"]}
        features = common | dict(task.records(columns, seed))
        caveats = task.caveats(columns) if implements(task, WarnsAboutRows) else {}
        return record_io.serialise_records(features, task.layout), caveats

    signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([2], tf.int64)]
    return tf.function(build, signature, autograph=False)


class Executor(step.Executor):
    def run(
        self,
        config: RecordGenConfig,
        examples: types.Artifact,
        anomalies: types.Artifact,
        transform_graph: types.Artifact,
        records: types.Artifact,
        encoder: types.Artifact | None = None,
    ) -> None:
        refuse_blocking(anomalies, config.task.chosen_roles)
        source = TaskSource.of(config, transform_graph, encoder)
        pieces = [
            (split, path)
            for split in SPLITS
            for path in record_io.list_shards(record_io.split_folder(examples.uri, split))
        ]
        build = functools.partial(_build, source=source, artefact=records.uri, seed=config.seed)
        reports = self.jobs.map(build, pieces, records.uri)

        rows: collections.Counter[str] = collections.Counter()
        caveats: dict[str, Places] = collections.defaultdict(Places)
        for (split, _), built in zip(pieces, reports, strict=True):
            rows[split] += built.records
            for phrase, places in built.caveats.items():
                caveats[phrase] += places
        rows = +rows  # a split may hold empty documents only
        if "train" not in rows:
            message = "every text is empty. Check the column that the `text` role reads."
            raise InputError(Problem(message, key=("data", "train")))
        read = sum(built.rows for built in reports)
        warnings = [
            f"{places.count:,} of {read:,} rows {phrase.replace(_ROWS, str(places))}"
            for phrase, places in caveats.items()
            if places.count
        ]
        storage.write_manifest(records.uri, RecordsManifest(rows=rows, warnings=warnings))
        describe(records, list(rows))


class RecordGen(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "anomalies": standard_artifacts.ExampleAnomalies,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
    },
    optional=["encoder"],
    outputs={"records": standard_artifacts.Examples},
):
    """Builds the task's unpadded records, with the graph that the export also uses."""
