"""Reads the stored scores into the samples that the gate judges."""

import array
import collections
import os
import sys
from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np

from components.evaluation.evaluator.analysis import Shards
from components.evaluation.evaluator.findings import Finder
from components.evaluation.evaluator.slices import slice_values
from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.entities import Counts, EntityAnswers
from components.evaluation.gate.per_label import LabelAnswers
from components.evaluation.gate.trivial import RANDOM_ORDER
from components.evaluation.scorer.units import read_pairs, read_units, unit_shards
from schemas.artifacts.results import ScoresManifest
from trainer.io import storage
from trainer.metrics.base import Metrics
from trainer.metrics.entities import EntityMetrics


class Samples(NamedTuple):
    overall: Sample
    slices: dict[str, dict[str, Sample]]
    """The parts of `overall`, by column and value."""
    is_seen: np.ndarray
    """For each unit, whether the training data have it too."""


def read_samples(
    metrics: Metrics,
    shards: Shards,
    columns: list[str],
    finder: Finder,
    shared: Container[int],
    references: Mapping[str, np.ndarray],
) -> Samples:
    """Reads all units in one pass.

    Args:
        metrics: The task's metrics.
        shards: The shards of the candidate's scores and of the baseline's.
        columns: The columns to slice by.
        finder: Is shown every unit, to keep those for the report.
        shared: The digests that occur in both the training and the eval split.
        references: What `read_references` returned.
    """
    ours, theirs, chance = array.array("d"), array.array("d"), array.array("d")
    is_seen: list[bool] = []
    expected: list[str] = []
    answered: tuple[list[str], list[str]] = [], []
    entities: tuple[list[Counts], list[Counts]] = [], []
    members: dict[str, dict[str, list[int]]] = {c: collections.defaultdict(list) for c in columns}
    for unit, before in (pair for shard in shards for pair in read_pairs(*shard)):
        finder.see(unit, before)
        for column, value in slice_values(unit.cells, unit.length, columns).items():
            members[column][value].append(len(is_seen))
        ours.extend(unit.observation)
        theirs.extend(before.observation if before else ())
        chance.extend(unit.random_order)
        is_seen.append(any(digest in shared for digest in unit.digests))
        if metrics.answers_labels:
            expected.append(sys.intern(unit.expected))
            answered[0].append(sys.intern(unit.answered))
            answered[1].extend([sys.intern(before.answered)] if before else ())
        if unit.marks and isinstance(metrics, EntityMetrics):
            entities[0].append(unit.marks.counts)
            entities[1].extend([before.marks.counts] if before and before.marks else ())

    def table(numbers: array.array) -> np.ndarray:
        return np.asarray(numbers).reshape(len(is_seen), -1)

    labels = LabelAnswers.of(expected, answered[0], answered[1] or None) if expected else None
    overall = Sample(
        metrics,
        table(ours),
        table(theirs) if theirs else None,
        EntityAnswers([own for own in entities if own]) if entities[0] else labels,
        {**({RANDOM_ORDER: table(chance)} if chance else {}), **references},
    )
    slices = {
        column: {value: overall.take(units) for value, units in values.items()}
        for column, values in members.items()
    }
    return Samples(overall, slices, np.array(is_seen))


def read_references(folder: str) -> dict[str, np.ndarray]:
    """Returns the observations in the ReferenceScorer's output, by title."""

    def observations(name: str) -> np.ndarray:
        paths = unit_shards(os.path.join(folder, name))
        return np.stack([unit.observation for path in paths for unit in read_units(path)])

    references = storage.read_manifest(folder, ScoresManifest).references
    return {title: observations(name) for title, name in references.items()}
