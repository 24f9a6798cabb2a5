"""Finds the limits of a gate that no model could fail, or that none could meet."""

import math
from collections.abc import Iterator, Sequence

from schemas.errors import Problem
from schemas.sections.gate import COSTS, LABEL_METRICS, AnyRule, Rule
from schemas.tasks import TASKS

_RANGES = {
    "bleu": (0, 100),
    "ece": (0, 1),
    "pearson": (-1, 1),
    "spearman": (-1, 1),
    "perplexity": (1, math.inf),
}
"""All of Weft's other metrics are shares from 0 to 1, or errors from 0 upwards."""


def idle_limits(gate: Sequence[AnyRule]) -> Iterator[Problem]:
    """Yields a problem for each limit that lies outside the range of its metric."""
    for index, rule in enumerate(gate):
        if not isinstance(rule, Rule) or not (scale := _range(rule.metric)):
            continue
        low, high = scale
        for kind, limit in rule.limits.items():
            cannot_fail, cannot_pass = {
                "at_least": (limit <= low, limit > high),
                "at_most": (limit >= high, limit < low),
                "max_drop": (limit >= high - low, False),
                "min_gain": (False, limit >= high - low),
            }[kind]
            if cannot_fail or cannot_pass:
                extent = f"from {low:g} " + (f"to {high:g}" if high < math.inf else "upwards")
                message = (
                    f"this limit {'cannot fail' if cannot_fail else 'cannot be met'}, since "
                    f"{rule.metric} runs {extent}."
                )
                if high == 1 and 1 <= limit <= 100 and (limit > 1 or kind != "at_most"):
                    message += f" For {limit:g}%, write {limit / 100:g}."
                yield Problem(message, key=("gate", index, kind))


def _range(metric: str) -> tuple[float, float] | None:
    """Returns None for a metric that only a user's own task has."""
    directions = {options.direction(metric) for options in TASKS.values()}
    if metric in COSTS or "lower" in directions:
        return _RANGES.get(metric, (0, math.inf))
    return (
        _RANGES.get(metric, (0, 1)) if "higher" in directions or metric in LABEL_METRICS else None
    )
