"""The configurations of the steps that score and gate a model."""

from pydantic import BaseModel

from schemas.sections.export import Export
from schemas.sections.gate import AnyRule
from schemas.steps.task import TaskConfig


class NoConfig(BaseModel):
    pass


class ScorerConfig(TaskConfig):
    depth: int | None
    retired: list[str] = []
    """The spec's `data.retired`."""


class BaselineScorerConfig(ScorerConfig):
    push_to: str


class ReferenceScorerConfig(ScorerConfig):
    is_trained: bool
    """False for a run without training steps, whose export is the untrained encoder already."""


class EvaluatorConfig(TaskConfig):
    slices: list[str]
    gate: list[AnyRule]
    held_out: list[str] | float
    """The spec's `data.eval`."""
    is_trained: bool = True
    """False for a run without training steps, which cannot have learned an eval row."""
    export: Export = Export()
