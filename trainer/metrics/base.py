"""How a task is measured."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse

from trainer.metrics.confidence import Confidences


class Examined(NamedTuple):
    """How an export did on some rows: the numbers for the metrics, and words for the report."""

    observations: np.ndarray  # [rows, numbers]
    merits: Sequence[float]
    """The higher, the better the row was answered."""
    correct: Sequence[bool | None]
    """None where an answer is neither right nor wrong."""
    expected: Sequence[str]
    answered: Sequence[str]


class Metrics(abc.ABC):
    """Reduces each unit of evaluation (a row, or a query with its ranking) to a few numbers.

    Metrics over any set of units follow from those, whether they are means, like accuracy, or
    belong to the whole set, like macro F1. That is all that slices and the bootstrap need.
    """

    slow: ClassVar[frozenset[str]] = frozenset()
    """Metrics that get an interval only where a rule asks for one."""
    unbounded: ClassVar[frozenset[str]] = frozenset()
    """The metrics that are not confined to the range from 0 to 1."""
    answers_labels: ClassVar[bool] = False
    """Whether `examine` returns label names, one a line, as the expected and the given answers."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)

    @abc.abstractmethod
    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Returns the observations [units, numbers] of a batch of records."""

    def of_units(self, observations: np.ndarray) -> np.ndarray:
        """Returns the units' observations, given all of `observe`'s, if a unit has many records."""
        return observations

    @abc.abstractmethod
    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Returns the metric for each row of `counts` [samples, units], which repeats the units.

        It is NaN where those units leave it undefined.
        """

    def examine(
        self, truth: Sequence[Any], answers: Mapping[str, np.ndarray], labels: Sequence[str]
    ) -> Examined:
        """Judges the answers to raw rows. `labels` are those of the export that gave them."""
        observations, rows = self.observe({"label": np.array(truth)}, answers), len(truth)
        answered = ["; ".join(f"{k} {v[n]!s}" for k, v in answers.items()) for n in range(rows)]
        return Examined(observations, [0.0] * rows, [None] * rows, list(map(str, truth)), answered)

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the observations of answers that ignore the inputs, under a title for each.

        They are fitted to these very units, so a model that always gives one answer is no better.
        """
        return {}

    def counted(self, name: str, observations: np.ndarray) -> int:
        """Returns how many of the units a metric rests on."""
        return len(observations)

    def confidences(self, observations: np.ndarray) -> Confidences | None:
        """Returns how probable the model held each answer to be, if it gives probabilities."""
        return None

    def measure(self, observations: np.ndarray) -> dict[str, float]:
        """Returns every metric over all the units. A value that is not finite makes them NaN."""
        if not len(observations) or not np.isfinite(observations).all():
            return dict.fromkeys(self.names, np.nan)
        once = np.ones((1, len(observations)))
        return {name: float(self.weighted(name, observations, once)[0]) for name in self.names}


def ratio(totals: np.ndarray, counts: np.ndarray, undefined: float = np.nan) -> np.ndarray:
    return np.divide(totals, counts, out=np.full(totals.shape, undefined, float), where=counts > 0)


def by_group(counts: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:  # [samples, size]
    units = np.arange(len(groups))
    return counts @ scipy.sparse.csr_matrix(
        (np.ones(len(units)), (units, groups)), (len(units), size)
    )
