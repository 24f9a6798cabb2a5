"""The JSON files that describe what a step stored."""

import math
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, PlainSerializer, model_validator

from schemas.data import FileLayout
from schemas.formats import VERSIONS, check_version
from schemas.roles import Role
from schemas.tasks import AnyTask

Measured = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    PlainSerializer(lambda value: None if math.isnan(value) else value),
]
"""An undefined metric is NaN in memory and null in JSON."""


class Manifest(BaseModel):
    file_name: ClassVar[str]
    kind: ClassVar[str]
    format_version: int = 0

    @model_validator(mode="before")
    @classmethod
    def _stamp(cls, given: Any) -> Any:
        version = given.get("format_version", VERSIONS[cls.kind])
        return {**given, "format_version": check_version(cls.kind, version)}


class ExamplesManifest(Manifest):
    file_name = "examples.json"
    kind = "examples"

    read: int
    rejected: int
    rows: dict[str, int]
    """Rows used, by split."""
    warnings: list[str]


class RecordsManifest(Manifest):
    file_name = "records.json"
    kind = "records"

    rows: dict[str, int]
    warnings: list[str]


class WarmStart(BaseModel):
    """Variable names by where their first values came from."""

    loaded: list[str] = []
    new: list[str] = []
    unused: list[str] = []


class TrainingManifest(Manifest):
    file_name = "training.json"
    kind = "results"

    steps: int
    planned_steps: int
    best_step: int
    examples: int
    seconds: float
    """Time in training steps, the first one's tracing included, validation not."""
    precision: str
    learning_rate: float
    validation: dict[str, Measured]
    """The metrics of the exported checkpoint."""
    warm_start: WarmStart

    @property
    def examples_per_second(self) -> float:
        return self.examples / self.seconds if self.examples else 0.0


class ExportManifest(Manifest):
    file_name = "assets.extra/weft.json"
    kind = "export"

    task: AnyTask
    inputs: list[Role]
    outputs: list[str]
    """Those of `serving_default`, the main one first."""
    layout: FileLayout
    """How the training files were read, which is how `weft predict` reads too."""
    vocabularies: dict[str, list[str]]
    """For each category role, its names in the order of the outputs."""


class Slice(BaseModel):
    column: str
    value: str
    rows: int
    metrics: dict[str, Measured]


class EvaluationManifest(Manifest):
    file_name = "evaluation.json"
    kind = "results"

    rows: int
    metrics: dict[str, Measured]
    slices: list[Slice]


class Check(BaseModel):
    passed: bool
    reason: str


class Verdict(Manifest):
    file_name = "verdict.json"
    kind = "results"

    blessed: bool
    checks: list[Check]


class PushManifest(Manifest):
    file_name = "push.json"
    kind = "results"

    version: str | None
    """The folder that holds this model; None after a refusal."""
    is_new: bool
