"""The options of `confidence` and `two_factor`, which read two views of a row."""

from typing import ClassVar, Literal

from pydantic import Field, PositiveFloat

from schemas import roles
from schemas.roles import Role
from schemas.tasks.base import TaskOptions, register
from schemas.tasks.classify import METRICS, LabelOptions

_VIEWS = (roles.TEXT, roles.TEXT_PAIR, roles.TEXT2, roles.TEXT2_PAIR)


@register
class ConfidenceOptions(LabelOptions):
    """One encoder classifies `text`; another reads `text2` and says how far to trust the first."""

    type: Literal["confidence"] = "confidence"
    k: PositiveFloat | None = None
    """The loss of having no confidence. By default half the log of the number of labels."""
    warmup: float = Field(default=0.5, ge=0, le=1)
    """The share of the steps in which `k` is at least the batch's mean cross-entropy."""

    implementation = "trainer.tasks.confidence:Confidence"
    roles = (*_VIEWS, roles.LABEL, roles.WEIGHT, roles.ID)
    outputs = ("label", "confidence")
    metrics: ClassVar = METRICS | {"confident_accuracy": "higher"}


@register
class TwoFactorOptions(TaskOptions):
    """A label that is 1 only if both `text` and `text2` allow it. Each gets a score of its own."""

    type: Literal["two_factor"] = "two_factor"

    implementation = "trainer.tasks.two_factor:TwoFactor"
    roles = (*_VIEWS, Role("label", "binary"), roles.WEIGHT, roles.ID)
    outputs = ("probability", "score1", "score2")
    metrics: ClassVar = METRICS
