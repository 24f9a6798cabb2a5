"""The spec: everything that one YAML file says about a pipeline."""

from typing import Any, Literal

from pydantic import (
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
from schemas.formats import check_version
from schemas.gate import AnyRule, MetricName, metric_rules
from schemas.model import Model
from schemas.runtime import Runtime
from schemas.section import Location, Section
from schemas.tasks import AnyTask, options_class
from schemas.tasks.search import MAX_DEPTH

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"


class Train(Section):
    epochs: NonNegativeInt = 3
    """0 exports the starting weights as they are."""
    steps: NonNegativeInt | None = None
    """Replaces `epochs`."""
    batch_size: int = Field(default=32, ge=1, le=65536)
    """Records a step, on all devices together."""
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
    load_optimizer: bool = False
    """Starts Adam from the moments and the step that the encoder's checkpoint holds."""
    weight_decay: NonNegativeFloat = 0.01
    """Not applied to biases and layer norms."""
    clip_norm: NonNegativeFloat = 1.0
    """The largest global gradient norm; 0 for no limit."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is the fastest that the device computes in. The export is always float32."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    validate_every: PositiveInt | None = None
    """Steps between validations. By default an epoch."""
    monitor: MetricName | None = None
    """The validation metric that chooses the checkpoint. By default the task's main metric."""
    patience: NonNegativeInt = 3
    """Stops after this many validations without a gain; 0 never stops early."""


class Evaluate(Section):
    slices: list[str] = Field(default=[])
    """Columns of the eval data, or `text_length`. Metrics are also given for each value."""
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    """Candidates ranked a query: 100 for `rerank`, 1000 for `retrieve`, 30 for `multimodal`."""

    @field_validator("slices", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


class Push(Section):
    to: Location
    """The folder of numbered versions. By default `serving/<name>` beside the spec."""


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
    gate: list[AnyRule] = Field(default=[])
    """A model must meet every rule. Without any, it must not be significantly worse."""
    push: Push = Field(default={}, validate_default=True)
    runtime: Runtime = Runtime()

    @property
    def extra_metrics(self) -> list[str]:
        """Those that the spec names beyond the ones that its task always reports."""
        named = [self.train.monitor, *(rule.metric for rule in metric_rules(self.gate))]
        return sorted({name for name in named if name and name not in self.task.reported})

    @model_validator(mode="before")
    @classmethod
    def _task_defaults(cls, given: Any, info: ValidationInfo) -> Any:
        folder = info.context and info.context["folder"]
        task = options_class(given.get("task"), folder) if isinstance(given, dict) else None
        for name, defaults in task.defaults.items() if task else ():
            if isinstance(section := given.get(name) or {}, dict):
                chosen = {key: value for key, value in section.items() if value is not None}
                given = {**given, name: defaults | chosen}
        return given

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
