"""The geometry of the report's plots of a search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from components.evaluation.report import charts
from schemas.artifacts.tuning import Axis, Trial, Tuning, spelled

_MARGIN = 14
_CHARACTERS = 52
"""So many fit side by side under a plot."""


class Plot(NamedTuple):
    dots: list[tuple[float, float, Trial]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def plots(tuning: Tuning) -> dict[str, Plot]:
    """Returns the metric against the trial's number, and against each tuned key."""
    trials = [own for own in tuning.trials if own.state != "failed" and math.isfinite(own.value)]
    trials.sort(key=lambda own: own.number == tuning.best)  # The winner is drawn on top.
    scale = charts.curve([(1, own.value) for own in trials])
    assert scale

    def plot(axis: Axis, values: Sequence[object], marks: Sequence[object]) -> Plot:
        places = zip(values, scale.points, trials, strict=True)
        dots = [(_x(axis, value), y, trial) for value, (_, y), trial in places]
        ticks = [(_x(axis, mark), _label(mark, len(marks))) for mark in marks]
        return Plot(dots, ticks, scale.y_ticks)

    count = len(tuning.trials)
    numbers = range(1, count + 1, math.ceil(count / 12))
    drawn = {"trial": plot(Axis(low=1, high=max(count, 2)), [t.number for t in trials], numbers)}
    for key, axis in tuning.axes.items():
        middle = math.sqrt(axis.low * axis.high) if axis.is_log else (axis.low + axis.high) / 2
        marks = axis.choices or [axis.low, float(f"{middle:.3g}"), axis.high]
        drawn[key] = plot(axis, [own.settings[key] for own in trials], marks)
    return drawn


def _x(axis: Axis, value: object) -> float:
    if axis.choices:
        share = (axis.choices.index(value) + 0.5) / len(axis.choices)
    else:
        ends = (axis.low, float(str(value)), axis.high)
        low, own, high = map(math.log, ends) if axis.is_log else ends
        share = (own - low) / (high - low)
    return round(charts.LEFT + _MARGIN + (charts.RIGHT - charts.LEFT - 2 * _MARGIN) * share, 1)


def _label(value: object, count: int) -> str:
    """Returns a tick's text. Names such as those of encoders differ most at their ends."""
    text = f"{value:g}" if isinstance(value, float) else spelled(value)
    room = max(_CHARACTERS // count, 3)
    return text if len(text) <= room else f"…{text[1 - room :]}"
