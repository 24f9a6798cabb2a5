"""Compares two checkpoints. An encoder's variables are matched across formats and layouts."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trainer.checkpoint.reader import Checkpoint
from trainer.encoders.weights import renamed


class Change(NamedTuple):
    name: str
    largest: float
    """The largest absolute change of any element; infinite if it is finite on one side only."""
    relative: float
    """The norm of the change divided by the norm of the first checkpoint's values."""


class Reshaped(NamedTuple):
    name: str
    first: tuple[int, ...]
    second: tuple[int, ...]


@dataclass
class Difference:
    """How two checkpoints differ. A variable in both is named as in the first."""

    equal: list[str] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    reshaped: list[Reshaped] = field(default_factory=list)
    only_first: list[str] = field(default_factory=list)
    only_second: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool:
        return not (self.changed or self.reshaped or self.only_first or self.only_second)


def compare(first: Checkpoint, second: Checkpoint, tolerance: float = 0.0) -> Difference:
    """Compares the variables. One counts as equal if no element differs by over `tolerance`."""
    before, after = renamed(first), renamed(second)
    found = Difference(only_second=[new.name for name, new in after.items() if name not in before])
    for name, old in before.items():
        if (new := after.get(name)) is None:
            found.only_first.append(old.name)
        elif old.shape != new.shape:
            shapes = first.variables[old.name].shape, second.variables[new.name].shape
            found.reshaped.append(Reshaped(old.name, *shapes))
        elif (change := _change(old.name, old.read(), new.read())).largest > tolerance:
            found.changed.append(change)
        else:
            found.equal.append(old.name)
    return found


def _change(name: str, old: np.ndarray, new: np.ndarray) -> Change:
    differs = (old != new) & ~((old != old) & (new != new))  # NaN is unequal to itself
    if not np.any(differs):
        return Change(name, 0.0, 0.0)
    if {old.dtype.kind, new.dtype.kind} & set("OSU"):
        return Change(name, np.inf, np.inf)
    wide = np.complex128 if "c" in (old.dtype.kind, new.dtype.kind) else np.float64
    old, new = old.astype(wide), new.astype(wide)
    with np.errstate(all="ignore"):
        gaps = np.abs(new - old)[differs]
        gaps[np.isnan(gaps)] = np.inf
        relative = np.linalg.norm(gaps) / np.linalg.norm(old[np.isfinite(old)])
    return Change(name, float(gaps.max()), float(relative))
