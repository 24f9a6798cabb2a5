"""The part of the spec that each step receives. A step reruns only when its part changes."""

from pydantic import BaseModel

from schemas.data import Data, FileLayout
from schemas.model import EncoderChoice, Model
from schemas.roles import Role
from schemas.spec import Evaluate, Rule, Train
from schemas.tasks import AnyTask


class ExampleGenConfig(BaseModel):
    roles: list[Role]
    data: Data


class EncoderImportConfig(BaseModel):
    encoder: EncoderChoice
    vocabulary_subset: str | None = None


class TaskConfig(BaseModel):
    task: AnyTask
    model: Model = Model()


class TrainerConfig(TaskConfig):
    train: Train
    layout: FileLayout


class EvaluatorConfig(TaskConfig):
    evaluate: Evaluate
    gate: list[Rule]
