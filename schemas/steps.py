"""The part of the spec that each step receives. A step reruns only when its part changes."""

from typing import Any

from pydantic import BaseModel

from schemas.data import Data, FileLayout
from schemas.gate import AnyRule
from schemas.model import EncoderChoice, Model
from schemas.roles import Role
from schemas.runtime import Hardware
from schemas.tasks import AnyTask
from schemas.tasks.search import Ranker
from schemas.train import Teaching, Train


class NoConfig(BaseModel):
    pass


class ProfilerConfig(BaseModel):
    roles: list[Role]


class ExampleGenConfig(BaseModel):
    roles: list[Role]
    data: Data


class EncoderImportConfig(BaseModel):
    encoder: EncoderChoice
    vocabulary_subset: str | None = None
    layers: int | list[int] | None = None


class VectorImportConfig(BaseModel):
    file: str


class VocabularyGenConfig(BaseModel):
    roles: list[str]
    size: int


class CandidateGenConfig(BaseModel):
    rankers: dict[str, Ranker]
    """By split."""
    depth: int


class TaskConfig(BaseModel):
    task: AnyTask
    model: Model = Model()
    extra_metrics: list[str] = []
    teaching: Teaching | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Through validation, which finds the module of a user's own task.
        return type(self).model_validate_json, (self.model_dump_json(),)


class TransformConfig(TaskConfig):
    code: str = ""
    """A digest of a user's own task. When it changes, Transform and all that follows run again."""


class TeacherConfig(TaskConfig):
    teacher: str


class RecordGenConfig(TaskConfig):
    seed: int = 0


class TrainerConfig(TaskConfig):
    train: Train
    layout: FileLayout
    hardware: Hardware = Hardware()
    checkpoints: str | None = None
    """A folder that outlives the run, for the checkpoints that a killed one resumes from."""
    occasion: str = ""
    """Differs at each run of several workers, since one that used its cache would not join."""


class ScorerConfig(TaskConfig):
    depth: int | None


class BaselineScorerConfig(ScorerConfig):
    push_to: str


class EvaluatorConfig(TaskConfig):
    slices: list[str]
    gate: list[AnyRule]
    held_out: list[str] | float
    """The spec's `data.eval`."""
