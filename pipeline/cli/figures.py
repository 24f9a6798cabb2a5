"""Shows the main metric of runs or versions, and marks those of different eval sets."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

Listed = Sequence[Mapping[str, Any]]


def eval_cells(
    metrics: Mapping[str, float | None], item: Mapping[str, Any], listed: Listed
) -> tuple[str, str]:
    """Returns the cells for an item's main metric and for its number of eval rows."""
    metric, value = next(iter(metrics.items()))
    rows = "" if item["eval_rows"] is None else f"{item['eval_rows']:,}"
    mark = f" (set {item['eval_set']})" * _has_several_sets(listed)
    return f"{metric} {math.nan if value is None else value:.4f}", rows + mark


def print_if_incomparable(listed: Listed, command: str) -> None:
    """Says what the marks mean, if there are any."""
    if _has_several_sets(listed):
        print(
            "Figures from different eval sets are not comparable. To judge two models on the same "
            f"rows, use a command like `{command}`."
        )


def _has_several_sets(listed: Listed) -> bool:
    return len({item["eval_set"] for item in listed} - {None}) > 1
