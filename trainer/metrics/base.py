"""How a task is measured."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

Arrays = Mapping[str, np.ndarray]


class Metrics(Protocol):
    """Reduces each unit of evaluation (a row, or a query with its candidates) to a few numbers.

    Metrics over any set of units follow from those, whether they are means, like accuracy, or
    belong to the whole set, like macro F1. That is all that slicing needs.
    """

    def observe(self, targets: Arrays, answers: Arrays) -> np.ndarray:  # [units, numbers]
        ...

    def measure(self, observations: np.ndarray) -> dict[str, float]:
        """Gives NaN for a metric that these units leave undefined."""
