"""The two models of `weft compare`, and its result."""

from typing import Any

from pydantic import BaseModel, Field

from schemas.artifacts.manifests import Measured
from schemas.artifacts.results import Estimate
from schemas.tasks.base import Better


class Contender(BaseModel):
    """One of the two models, with what is known about its training data."""

    name: str
    folder: str
    examples: str | None = Field(default=None, exclude=True)
    """The output of its run's ExampleGen, if that still exists."""
    data: dict[str, str] = Field(default={}, exclude=True)
    """The SHA-256 of each data file that its run read."""
    spec: dict[str, Any] = Field(default={}, exclude=True)


class PairedMetric(BaseModel):
    first: Measured
    second: Measured
    change: Estimate
    """The second model's value minus the first's."""
    better: Better


class Flip(BaseModel):
    """A row that only one of the models answers correctly."""

    id: str
    inputs: dict[str, str]
    expected: str
    first: str
    second: str


class ModelComparison(BaseModel):
    first: Contender
    second: Contender
    rows: int
    unit: str
    metrics: dict[str, PairedMetric]
    fixed: list[Flip]
    """The rows that only the second model gets right, those that moved most first."""
    broken: list[Flip]
    """The rows that only the first model gets right."""
    notes: list[str]
