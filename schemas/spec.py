"""The spec: everything that one YAML file says about a pipeline."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from schemas.data import Data
from schemas.errors import unknown
from schemas.formats import check_version
from schemas.model import Model
from schemas.section import Location, Section
from schemas.tasks import AnyTask

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"


def _check_metric(name: str, info: ValidationInfo) -> str:
    task = info.context and info.context["task"]
    if task and name not in task.metrics:
        raise ValueError(unknown("metric", name, task.metrics))
    return name


MetricName = Annotated[str, AfterValidator(_check_metric)]


class Train(Section):
    epochs: NonNegativeInt = 3
    """0 exports the starting weights as they are."""
    steps: NonNegativeInt | None = None
    """Replaces `epochs`."""
    batch_size: int = Field(default=32, ge=1, le=65536)
    learning_rate: PositiveFloat | None = None
    """The peak rate. By default chosen from the encoder's size."""
    warmup: NonNegativeFloat = 0.1
    """Steps over which the rate rises from 0; below 1, a share of all steps."""
    schedule: Literal["linear", "constant", "inverse_sqrt"] = "linear"
    """How the rate falls after the warm-up."""
    decay_power: PositiveFloat = 1.0
    """The power to which the `linear` decay is raised."""
    optimizer: Literal["lazy_adamw", "adamw", "bert_adam"] = "lazy_adamw"
    """`lazy_adamw` is AdamW that updates only the embedding rows that a batch uses."""
    weight_decay: NonNegativeFloat = 0.01
    """Not applied to biases and layer norms."""
    clip_norm: NonNegativeFloat = 1.0
    """The largest global gradient norm; 0 for no limit."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 where the hardware computes in it. The export is always float32."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    validate_every: PositiveInt | None = None
    """Steps between validations. By default an epoch."""
    monitor: MetricName | None = None
    """The validation metric that chooses the checkpoint. By default the task's main metric."""
    patience: NonNegativeInt = 3
    """Stops after this many validations without a gain; 0 never stops early."""


class Evaluate(Section):
    slices: list[str] = Field(default=[])
    """Columns of the eval data. Metrics are also given for each of their values."""

    @field_validator("slices", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


class Rule(Section):
    """Bounds on a metric over all eval rows."""

    metric: MetricName
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> "Rule":
        if self.at_least is None and self.at_most is None:
            raise ValueError("a rule needs `at_least` or `at_most`.")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("`at_least` is above `at_most`, so no model could pass.")
        return self


class Push(Section):
    to: Location
    """The folder of numbered versions. By default `serving/<name>` beside the spec."""


class Runtime(Section):
    pipeline_root: Location | None = None
    """Where the steps store their outputs. By default in the work folder."""
    beam_options: list[Annotated[str, Field(pattern="^--")]] = Field(default=[])
    """Flags for every Beam job, such as `--direct_num_workers=4`."""


class Spec(Section):
    version: int = 1
    """The version of the spec's format."""
    name: str = Field(pattern=NAME_PATTERN)
    """Letters, digits, `_`, `.` and `-`. Names the pipeline, its work folder and its model."""
    task: AnyTask
    data: Data
    model: Model = Model()
    train: Train = Train()
    evaluate: Evaluate = Evaluate()
    gate: list[Rule] = Field(default=[])
    """A model is pushed only if it meets every rule."""
    push: Push = Field(default={}, validate_default=True)
    runtime: Runtime = Runtime()

    @field_validator("version")
    @classmethod
    def _readable(cls, version: int) -> int:
        return check_version("spec", version)

    @field_validator("push", mode="before")
    @classmethod
    def _beside_the_spec(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict) and given.get("to") is None:
            return {**given, "to": f"serving/{info.data.get('name')}"}
        return given
