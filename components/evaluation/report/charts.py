"""The geometry of the report's drawings. The templates turn it into SVG."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schemas.artifacts.results import Estimate

WIDTH, HEIGHT = 420, 190
LEFT, RIGHT, TOP, BOTTOM = 52, 400, 10, 160
MATRIX_LABELS = 100
_BARS = 12


class Curve(NamedTuple):
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curve(values: Sequence[tuple[int, float]]) -> Curve | None:
    finite = [(step, value) for step, value in values if math.isfinite(value)]
    if not finite:
        return None
    last = finite[-1][0]
    heights = _ticks(min(value for _, value in finite), max(value for _, value in finite))

    def x(step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / last, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - heights[0]) / (heights[-1] - heights[0]), 1)

    steps = [step for step in _ticks(0, last) if step <= last and step == int(step)]
    return Curve(
        [(x(step), y(value)) for step, value in finite],
        [(x(step), f"{step:,.0f}") for step in steps],
        [(y(value), f"{value:.6g}") for value in heights],
    )


class Plot(NamedTuple):
    """A drawing of shares: the horizontal axis runs from 0 to 1, the vertical from `low` to 1."""

    low: float

    def x(self, share: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * share, 1)

    def y(self, share: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (share - self.low) / (1 - self.low), 1)

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        return [(self.x(fifth / 5), f"{fifth / 5:g}") for fifth in range(6)]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        values = (self.low + (1 - self.low) * fifth / 5 for fifth in range(6))
        return [(self.y(value), f"{value:.3g}") for value in values]


def plot(shares: Sequence[float]) -> Plot:
    """Returns a plot whose vertical axis starts at a round value below all the `shares`."""
    least = min((share for share in shares if math.isfinite(share)), default=0)
    return Plot(next(low for low in (0.95, 0.9, 0.8, 0.75, 0.5, 0) if low <= least))


def _ticks(low: float, high: float) -> list[float]:
    """Returns a few round values that enclose the range."""
    span = (high - low) or abs(high) / 10 or 1
    power = 10.0 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 4)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def whisker(change: Estimate, reach: float) -> tuple[float, float, float] | None:
    """Places an interval's ends and estimate on an axis of 0 to 100, where 50 is no change."""
    if change.low is None or change.high is None:
        return None
    low, value, high = (50 + 46 * end / reach for end in (change.low, change.value, change.high))
    return round(low, 1), round(value, 1), round(high, 1)


def reach(changes: Sequence[Estimate | None]) -> float:
    """Returns the half-width of an axis that holds all the intervals."""
    ends = [end for change in changes if change for end in (change.low, change.value, change.high)]
    return max((abs(end) for end in ends if end and math.isfinite(end)), default=1.0)


class Matrix(NamedTuple):
    labels: list[str]
    cells: list[tuple[int, int, int, float]]
    """Row, column, count, and its share of the row."""
    left_out: int
    mistakes: list[tuple[str, str, int]]
    """The commonest."""


def matrix(confusion: Sequence[tuple[str, str, int]]) -> Matrix:
    """Of very many labels, it keeps those with the most mistakes."""
    totals: collections.Counter[str] = collections.Counter()
    faults: collections.Counter[str] = collections.Counter()
    for label, answer, count in confusion:
        totals[label] += count
        faults.update(dict.fromkeys((label, answer), count * (label != answer)))
    labels = sorted(name for name, _ in faults.most_common(MATRIX_LABELS))
    places = {name: place for place, name in enumerate(labels)}
    cells = [
        (places[label], places[answer], count, count / totals[label])
        for label, answer, count in confusion
        if label in places and answer in places
    ]
    mistakes = sorted((item for item in confusion if item[0] != item[1]), key=lambda item: -item[2])
    return Matrix(labels, cells, len(faults) - len(labels), mistakes[:10])


def bars(aspect: str, splits: Mapping[str, Mapping[str, int]]) -> list[tuple[str, list[float]]]:
    """Returns each value's share in each split: all bands of a length, or the commonest labels."""
    total = sum(map(collections.Counter, splits.values()), collections.Counter[str]())
    values = [value for value, _ in total.most_common(_BARS)]
    if aspect.endswith(" length"):
        values = sorted(total, key=lambda band: int(band.partition("-")[0]))
    return [
        (value, [part.get(value, 0) / max(sum(part.values()), 1) for part in splits.values()])
        for value in values
    ]
