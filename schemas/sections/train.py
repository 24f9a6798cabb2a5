"""The spec's `train` section."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from schemas.sections.base import Location, Section, or_auto
from schemas.sections.gate import MetricName

OptimizerName = Literal[
    "lazy_adamw", "adamw", "bert_adam", "adam", "sgd", "adagrad", "ftrl", "adafactor"
]
USUAL_EPOCHS = 3
Decay = Annotated[float, Field(ge=0, lt=1)]


class PartSettings(Section):
    """Optimizer settings for some of the variables. An omitted key has its value from `train`."""

    frozen: bool | None = None
    """Whether these variables keep their initial values."""
    optimizer: OptimizerName | None = None
    """As in `train`, for this part."""
    learning_rate: PositiveFloat | None = None
    """The peak learning rate of this part. All parts share one schedule."""
    weight_decay: NonNegativeFloat | None = None
    """As in `train`, for this part."""
    accumulator: PositiveFloat | None = None
    """As in `train`, for this part."""
    l1: NonNegativeFloat | None = None
    """As in `train`, for this part."""
    l2: NonNegativeFloat | None = None
    """As in `train`, for this part."""
    average: Decay | None = None
    """As in `train`, for this part."""
    clip_norm: NonNegativeFloat | None = None
    """Clips the norm of this part's gradients separately from all the others."""
    gradient_scale: PositiveFloat | None = None
    """Multiplies this part's gradients before they are clipped."""


class Teaching(Section):
    temperature: PositiveFloat = 2.0
    """Divides both models' logits. A higher value gives more weight to the unlikely labels."""
    share: float = Field(default=0.8, gt=0, le=1)
    """The weight of the distillation loss. The loss on the labels has the remaining weight."""


class Teacher(Teaching):
    model: Location
    """A pushed version, or its parent folder to use the version that is in service."""


def _as_teacher(given: Any) -> Any:
    return {"model": given} if isinstance(given, str) else given


class Train(Section):
    epochs: Annotated[int | Literal["auto"], or_auto(NonNegativeInt)] = USUAL_EPOCHS
    """Passes over the data; 0 exports the initial weights. `classify` and `tag` have `auto`."""
    steps: NonNegativeInt | None = None
    """The number of training steps. If set, it replaces `epochs`."""
    fit_head: bool | None = None
    """For `classify`: whether a new head is first fitted to frozen vectors, as in its recipe."""
    folds: int | None = Field(default=None, ge=0, le=20)
    """For `classify`: the folds of cross-validation, or 0. Its recipe chooses for few rows."""
    batch_size: int = Field(default=32, ge=1, le=65536)
    """The number of records per step, over all devices together."""
    learning_rate: PositiveFloat | None = None
    """The peak learning rate. By default it is the task's, or depends on the encoder's size."""
    warmup: NonNegativeFloat = 0.1
    """The number of warm-up steps. A value below 1 is a fraction of all steps."""
    schedule: Literal["linear", "constant", "inverse_sqrt"] = "linear"
    """How the learning rate decays after the warm-up."""
    decay_power: PositiveFloat = 1.0
    """The power to which the `linear` decay is raised."""
    optimizer: OptimizerName = "lazy_adamw"
    """`lazy_adamw` is AdamW that updates only the embedding rows that a batch uses."""
    load_optimizer: bool = False
    """Whether to initialise Adam's moments and step count from the encoder's checkpoint."""
    weight_decay: NonNegativeFloat = 0.01
    """The weight decay of the AdamW variants and `adafactor`. It skips biases and layer norms."""
    accumulator: PositiveFloat = 0.1
    """For `adagrad` and `ftrl`: the initial value of the sums of squared gradients."""
    l1: NonNegativeFloat = 0.0
    """For `ftrl`: the L1 penalty."""
    l2: NonNegativeFloat = 0.0
    """For `ftrl`: the L2 penalty."""
    average: Decay = 0.0
    """If not 0, the decay of a moving average of the weights, which is validated and exported."""
    parts: dict[str, PartSettings] = Field(default={})
    """Overrides settings for the variables under a name or pattern, like `encoder/embeddings`."""
    teacher: Annotated[
        Teacher | None, BeforeValidator(_as_teacher, json_schema_input_type=str | Teacher | None)
    ] = None
    """A pushed model to distil: this model learns from its predictions too."""
    clip_norm: NonNegativeFloat = 1.0
    """The largest global gradient norm; 0 for no limit."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` takes the faster type, by measuring on a CPU. The export is always float32."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed for initial weights, the order of records, dropout and masking."""
    validate_every: PositiveInt | None = None
    """The number of steps between validations. By default one epoch."""
    monitor: MetricName | None = None
    """The validation metric that chooses the checkpoint. By default the task's main metric."""
    patience: NonNegativeInt = 3
    """Stops after this many validations in a row without improvement. 0 never stops early."""

    @field_validator("folds")
    @classmethod
    def _several_folds(cls, given: int | None) -> int | None:
        if given == 1:
            raise ValueError("one fold would leave no rows to train on. Write 0, or 2 or more.")
        return given

    def total_steps(self, per_epoch: int) -> int:
        """Returns the run's length. A recipe replaces `auto` before training, if there is one."""
        epochs = USUAL_EPOCHS if self.epochs == "auto" else self.epochs
        return epochs * per_epoch if self.steps is None else self.steps
