"""Precision, recall and F1 of single labels, for rows with any number of entities of each."""

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from components.evaluation.gate.per_label import LabelResults, LabelSample

Counts = Sequence[tuple[str, int, int, int]]
"""A row's `Marks.counts`."""


@dataclass(frozen=True)
class EntitySample(LabelSample):
    """Rows are of one kind if they have the same numbers of the label's entities."""

    numbers: tuple[tuple[int, ...], ...]
    """For each kind: the right, true and answered entities of each model in turn."""

    @property
    def tallies(self) -> list[np.ndarray]:
        return np.split(np.array(self.numbers), 1 + self.has_baseline, axis=1)

    @property
    def has_one_label(self) -> bool:
        """A model can find a spurious entity in any row."""
        return False


@dataclass(frozen=True)
class EntityAnswers(LabelResults):
    """Stands in for `LabelAnswers` if the answers are entities."""

    models: Sequence[Sequence[Counts]]
    """The candidate's rows, and then the baseline's if there is one."""
    are_all_alike = False

    def take(self, rows: np.ndarray) -> "EntityAnswers":
        return EntityAnswers([[own[row] for row in rows] for own in self.models])

    @functools.cached_property
    def samples(self) -> dict[str, LabelSample]:  # type: ignore[override]
        """Each label that one of the rows has an entity of."""
        kinds: dict[str, collections.Counter[tuple[int, ...]]]
        kinds = collections.defaultdict(collections.Counter)
        for row in zip(*self.models, strict=True):
            sides = [{label: tuple(numbers) for label, *numbers in own} for own in row]
            for label in set().union(*sides):
                kinds[label][sum((own.get(label, (0, 0, 0)) for own in sides), ())] += 1
        samples: dict[str, LabelSample] = {}
        for label, found in sorted(kinds.items()):
            found[(0, 0, 0) * len(self.models)] = len(self.models[0]) - found.total()
            numbers, counts = zip(*sorted(found.items()), strict=True)
            samples[label] = EntitySample(counts, len(self.models) > 1, numbers)
        return {label: sample for label, sample in samples.items() if len(sample)}
