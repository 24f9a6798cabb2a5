"""What the Tuner stores: its trials, and what the winner changes in the steps that follow."""

import copy
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel

from schemas.artifacts.manifests import Manifest, Measured
from schemas.errors import counted

SEARCHES = "searches"
"""The folder, under the pipeline's root, that keeps each search's trials."""
TRAINER = "Trainer"
"""The Trainer's key in `Tuning.changes`."""
_ROWS_TO_TRUST = 100

Change = tuple[list[str], Any]
"""A path into a step's configuration, and the value that it gets."""


class Trial(Manifest):
    """One training with one choice of settings."""

    kind = "results"

    number: int
    """Counted from 1."""
    settings: dict[str, Any]
    state: Literal["finished", "stopped", "failed"]
    value: Measured = math.nan
    """The best that the monitored metric was on the validation rows."""
    metrics: dict[str, Measured] = {}
    """All validation metrics of a finished trial's best checkpoint."""
    curve: list[tuple[float, Measured]] = []
    """For each validation, the share of the planned steps and the metric."""
    seconds: float = 0.0
    reason: str = ""
    """Why it failed."""

    @property
    def described(self) -> str:
        return describe(self.settings)


class Axis(BaseModel):
    """How the report draws a tuned key."""

    choices: list[Any] | None = None
    low: float = 0.0
    high: float = 1.0
    is_log: bool = False


class Tuning(Manifest):
    """The only file of the Tuner's `tuning` output, since the stock Trainer accepts no other."""

    file_name = "tuning.json"
    kind = "results"

    metric: str
    rows: int
    """The number of validation records."""
    axes: dict[str, Axis]
    trials: list[Trial]
    best: int
    """The winner's number."""
    changes: dict[str, list[Change]]
    """For each later step, by its executor's name, how the winner differs from the first trial."""

    @property
    def winner(self) -> Trial:
        return self.trials[self.best - 1]

    @property
    def summary(self) -> str:
        states = [trial.state for trial in self.trials]
        others = {"stopped early": states.count("stopped"), "failed": states.count("failed")}
        told = ", ".join(f"{count} {state}" for state, count in others.items() if count)
        return (
            f"trial {self.best} of {len(states)}{f' ({told})' * bool(told)} won, with "
            f"{self.metric} {self.winner.value:.4f} on {counted(self.rows, 'validation row')}: "
            f"{self.winner.described}"
        )

    @property
    def warnings(self) -> list[str]:
        if self.rows >= _ROWS_TO_TRUST:
            return []
        return [
            f"The trials were compared on only {counted(self.rows, 'validation row')}, so the "
            "winner may be luck. Raise data.validation, or label more rows."
        ]

    def told(self) -> dict[str, Any]:
        """Returns its part of `weft run --json`."""
        parts = self.model_dump(mode="json", include={"metric", "best", "trials"})
        return {"settings": self.winner.settings, **parts}

    def applied(self, step: str, config: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a step's configuration with the winner's settings."""
        result = copy.deepcopy(dict(config))
        for (*parents, name), value in self.changes.get(step, ()):
            holder = result
            for parent in parents:
                holder = holder[parent]
            holder[name] = value
        return result


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[Change]:
    """Yields the changes that turn one configuration into another with the same keys."""
    for name, new in after.items():
        old = before[name]
        if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            yield from (([name, *path], value) for path, value in changes(old, new))
        elif old != new:
            yield [name], new


def describe(settings: Mapping[str, Any]) -> str:
    """Returns settings as `--set` takes them, separated by commas."""
    return ", ".join(f"{key}={spelled(value)}" for key, value in settings.items())


def spelled(value: Any) -> str:
    """Returns a setting's value as a spec would have it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
