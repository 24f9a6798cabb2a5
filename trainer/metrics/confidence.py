"""How well a classifier's confidence matches its accuracy."""

from typing import NamedTuple

import numpy as np

BINS = 15


class Confidences(NamedTuple):
    values: np.ndarray  # [rows], the probability that the model gives its own answer
    is_right: np.ndarray  # [rows]

    @property
    def bins(self) -> np.ndarray:
        """Each row's bin, of `BINS` equally wide ones."""
        return np.clip(np.nan_to_num(self.values * BINS).astype(int), 0, BINS - 1)

    def calibration_error(self, counts: np.ndarray) -> np.ndarray:  # [samples]
        """Returns the expected calibration error for each row of `counts` [samples, rows].

        That is the gap between confidence and accuracy in a row's bin, averaged over the rows.
        """
        gaps = counts @ (np.eye(BINS)[self.bins] * (self.values - self.is_right)[:, None])
        return np.abs(gaps).sum(1) / counts.sum(1)

    def reliability(self) -> list[tuple[float, float, int]]:
        """Returns the mean confidence, the accuracy and the rows of each bin that has any."""
        members = (self.bins == number for number in np.unique(self.bins))
        return [
            (float(self.values[own].mean()), float(self.is_right[own].mean()), int(own.sum()))
            for own in members
        ]

    def accuracy_by_coverage(self, points: int = 100) -> list[tuple[float, float, float]]:
        """Returns thresholds, each with the share of rows that reach it and their accuracy."""
        order = np.argsort(-self.values, kind="stable")
        ranked, right = self.values[order], np.cumsum(self.is_right[order])
        ends = np.flatnonzero(np.diff(ranked, append=-1))
        wanted = np.ceil(np.arange(1, points + 1) * len(ranked) / points) - 1
        return [
            (float(ranked[end]), (end + 1) / len(ranked), float(right[end] / (end + 1)))
            for end in np.unique(ends[np.searchsorted(ends, wanted)]).tolist()
        ]
