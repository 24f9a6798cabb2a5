"""Resolves each variable's optimizer settings from `train` and the patterns in `train.parts`."""

import fnmatch
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from schemas.errors import InputError, Problem, listing
from schemas.sections.train import Train


@dataclass(frozen=True)
class Settings:
    """One variable's optimizer settings. See `PartSettings` for what the fields mean."""

    optimizer: str
    weight_decay: float
    accumulator: float
    l1: float
    l2: float
    average: float
    clip_norm: float
    learning_rate: float | None = None
    """If None, the learning rate of `train` applies."""
    gradient_scale: float = 1.0
    frozen: bool = False
    clipped_with: str = ""
    """The pattern that set `clip_norm`. Variables with the same pattern are clipped together."""


def settings_of(
    names: Iterable[str], train: Train, of_task: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, Settings]:
    """Returns the settings of each variable that is not frozen.

    Args:
        names: The names of the network's variables.
        train: The spec's `train` section. If several patterns match a name, later ones override
            earlier ones.
        of_task: The task's default settings by pattern, which `train.parts` overrides.

    Raises:
        InputError: If a pattern matches no variable, or every variable is frozen.
    """
    keys = {field.name for field in fields(Settings)} - {"learning_rate"}
    found = dict.fromkeys(names, Settings(**train.model_dump(include=keys)))
    given = {pattern: part.model_dump(exclude_none=True) for pattern, part in train.parts.items()}
    for pattern, keyed in [*(of_task or {}).items(), *given.items()]:
        if not (matching := [name for name in found if _matches(name, pattern)]):
            parts = dict.fromkeys("/".join(name.split("/")[:2]) for name in found)
            message = f"matches no variable. Their names begin with: {listing(parts)}."
            raise InputError(Problem(message, key=("train", "parts", pattern)))
        changes = {**keyed, "clipped_with": pattern} if "clip_norm" in keyed else keyed
        found |= {name: replace(found[name], **changes) for name in matching}
    if all(settings.frozen for settings in found.values()):
        message = "freezes every variable. To export the starting weights, set train.epochs: 0."
        raise InputError(Problem(message, key=("train", "parts")))
    return {name: settings for name, settings in found.items() if not settings.frozen}


def _matches(name: str, pattern: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern.rstrip("/") + rest) for rest in ("", "/*"))
