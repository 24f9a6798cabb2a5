"""The configurations of the steps that score and gate a model."""

from pydantic import BaseModel

from schemas.sections.gate import AnyRule
from schemas.steps.task import TaskConfig


class NoConfig(BaseModel):
    pass


class ScorerConfig(TaskConfig):
    depth: int | None


class BaselineScorerConfig(ScorerConfig):
    push_to: str


class EvaluatorConfig(TaskConfig):
    slices: list[str]
    gate: list[AnyRule]
    held_out: list[str] | float
    """The spec's `data.eval`."""
