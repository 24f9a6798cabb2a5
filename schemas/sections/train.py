"""The spec's `train` section."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from schemas.sections.base import Location, Section
from schemas.sections.gate import MetricName

OptimizerName = Literal[
    "lazy_adamw", "adamw", "bert_adam", "adam", "sgd", "adagrad", "ftrl", "adafactor"
]
Decay = Annotated[float, Field(ge=0, lt=1)]


class PartSettings(Section):
    """How some of the variables learn. A key left out is as in `train`."""

    frozen: bool | None = None
    """Keeps these variables as they start."""
    optimizer: OptimizerName | None = None
    """As in `train`, for this part."""
    learning_rate: PositiveFloat | None = None
    """Its peak. The schedule is that of all parts."""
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
    """Limits the norm of this part's gradients, apart from all others."""
    gradient_scale: PositiveFloat | None = None
    """Multiplies its gradients, before they are clipped."""


class Teaching(Section):
    temperature: PositiveFloat = 2.0
    """Divides the logits of both models. The higher, the more the unlikely labels count."""
    share: float = Field(default=0.8, gt=0, le=1)
    """The teacher's share of the loss. The labels have the rest."""


class Teacher(Teaching):
    model: Location
    """A pushed version, or the folder above, which stands for the version in service."""


def _as_teacher(given: Any) -> Any:
    return {"model": given} if isinstance(given, str) else given


class Train(Section):
    epochs: NonNegativeInt = 3
    """0 exports the starting weights as they are."""
    steps: NonNegativeInt | None = None
    """Replaces `epochs`."""
    batch_size: int = Field(default=32, ge=1, le=65536)
    """Records a step, on all devices together."""
    learning_rate: PositiveFloat | None = None
    """The peak rate. By default the task's, or chosen from the encoder's size."""
    warmup: NonNegativeFloat = 0.1
    """Steps over which the rate rises from 0; below 1, a share of all steps."""
    schedule: Literal["linear", "constant", "inverse_sqrt"] = "linear"
    """How the rate falls after the warm-up."""
    decay_power: PositiveFloat = 1.0
    """The power to which the `linear` decay is raised."""
    optimizer: OptimizerName = "lazy_adamw"
    """`lazy_adamw` is AdamW that updates only the embedding rows that a batch uses."""
    load_optimizer: bool = False
    """Starts Adam from the moments and the step that the encoder's checkpoint holds."""
    weight_decay: NonNegativeFloat = 0.01
    """For the AdamW kinds and `adafactor`. Not applied to biases and layer norms."""
    accumulator: PositiveFloat = 0.1
    """For `adagrad` and `ftrl`: where the sums of squared gradients start."""
    l1: NonNegativeFloat = 0.0
    """For `ftrl`: the L1 penalty."""
    l2: NonNegativeFloat = 0.0
    """For `ftrl`: the L2 penalty."""
    average: Decay = 0.0
    """The decay of a running mean of the weights, which is validated and exported; 0 for none."""
    parts: dict[str, PartSettings] = Field(default={})
    """Other settings for the variables under a name or pattern, such as `encoder/embeddings`."""
    teacher: Annotated[
        Teacher | None, BeforeValidator(_as_teacher, json_schema_input_type=str | Teacher | None)
    ] = None
    """A pushed model whose answers this one learns too."""
    clip_norm: NonNegativeFloat = 1.0
    """The largest global gradient norm; 0 for no limit."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is the fastest that the device computes in. The export is always float32."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Of new weights, the order of records, dropout and masks."""
    validate_every: PositiveInt | None = None
    """Steps between validations. By default an epoch."""
    monitor: MetricName | None = None
    """The validation metric that chooses the checkpoint. By default the task's main metric."""
    patience: NonNegativeInt = 3
    """Stops after this many validations without a gain; 0 never stops early."""

    def total_steps(self, per_epoch: int) -> int:
        return self.epochs * per_epoch if self.steps is None else self.steps
