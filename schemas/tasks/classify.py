"""The options of `classify` and `domain_adapt`."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator, model_validator

from schemas import roles
from schemas.roles import Role
from schemas.sections.base import Names, Section, or_auto
from schemas.tasks.base import Better, ClassWeights, TaskOptions, register

METRICS: dict[str, Better] = {
    "accuracy": "higher",
    "f1_macro": "higher",
    "precision_macro": "higher",
    "recall_macro": "higher",
    "auc": "higher",
    "log_loss": "lower",
    "ece": "lower",
}
ABSTENTION_METRICS = ("coverage", "answered_accuracy")
_SEPARATORS = ",;|"
_USUAL_ALPHA = 0.1


class Abstain(Section):
    """When the export answers `abstained`. The Exporter fits the thresholds to held-out rows."""

    precision: float = Field(gt=0, lt=1)
    """The share of the answered rows that must be right."""
    confidence: float = Field(default=0.95, ge=0.5, le=0.999)
    """How sure it must be that the threshold keeps that precision."""
    novelty: float = Field(default=0.05, ge=0, le=0.5)
    """Text less like the training rows than all but this share of held-out rows is declined."""
    label: str | None = Field(default=None, min_length=1)
    """The label of the training rows that are examples of what to decline, such as `other`."""

    @field_validator("precision", "confidence", mode="before")
    @classmethod
    def _no_percentage(cls, given: Any) -> Any:
        number = str(given).removesuffix("%").strip()
        if number.replace(".", "", 1).isdecimal() and 1 < float(number) < 100:
            raise ValueError(f"write a share. For {number}%, that is {float(number) / 100:g}.")
        return given


def _as_abstain(given: Any) -> Any:
    return {"precision": given} if isinstance(given, str | float) else given


class LabelOptions(TaskOptions):
    """The options of a task that predicts a label."""

    class_weights: ClassWeights = None
    """Each label's weight in the loss; one left out weighs 1. `balanced` evens the labels out."""

    outputs: ClassVar[tuple[str, ...]] = ("label", "confidence")
    metrics: ClassVar = METRICS

    @property
    def abstention(self) -> Abstain | None:
        """When the export abstains, if it ever does."""
        return None

    @property
    def fitted(self) -> str | None:
        """The option that the Exporter must fit to held-out rows, if any."""
        return None

    @property
    def imitated(self) -> str | None:
        return "logits"


@register
class ClassifyOptions(LabelOptions):
    """One label, or any number of them, for a text or a pair of texts."""

    type: Literal["classify"] = "classify"
    multi_label: bool = False
    """Whether a row has any number of labels, each of which gets a sigmoid of its own."""
    separators: str = _SEPARATORS
    """For `multi_label`: the characters that separate the labels in a cell."""
    threshold: Annotated[float | Literal["auto"], or_auto(Annotated[float, Field(gt=0, lt=1)])] = (
        0.5
    )
    """For `multi_label`: the least probability that is answered. `auto` fits one for each label."""
    abstain: Annotated[
        Abstain | None, BeforeValidator(_as_abstain, json_schema_input_type=float | Abstain | None)
    ] = None
    """Makes the export say when it is not sure, so that its other answers keep a precision."""

    roles = (roles.TEXT, roles.TEXT_PAIR, roles.LABEL, roles.WEIGHT, roles.ID)
    padded: ClassVar = {"labels": "label_count"}
    outputs: ClassVar = ("label", "confidence", "abstained")
    defaults: ClassVar = {"train": {"epochs": "auto"}}
    unvalidated = ABSTENTION_METRICS
    export_only = ("threshold", "abstain")

    @model_validator(mode="after")
    def _keys_apply(self) -> "ClassifyOptions":
        if not self.multi_label and (self.separators, self.threshold) != (_SEPARATORS, 0.5):
            raise ValueError("`separators` and `threshold` need `multi_label: true`.")
        if self.multi_label and self.abstain:
            raise ValueError(
                "`abstain` is for one label a row. For several, set `threshold: auto`."
            )
        return self

    @property
    def abstention(self) -> Abstain | None:
        return self.abstain

    @property
    def fitted(self) -> str | None:
        return "abstain" if self.abstain else "threshold" if self.threshold == "auto" else None

    @property
    def implementation(self) -> str:  # type: ignore[override]
        name = "multi_label:MultiLabel" if self.multi_label else "classify:Classify"
        return f"trainer.tasks.{name}"

    @classmethod
    def direction(cls, metric: str) -> Better | None:
        return (
            "higher" if metric in ("f1_micro", *ABSTENTION_METRICS) else super().direction(metric)
        )

    @property
    def chosen_roles(self) -> list[Role]:
        several = Role("label", "categories", aliases=("labels",), separators=self.separators)
        return [several if self.multi_label and r.name == "label" else r for r in self.roles]

    @property
    def reported(self) -> list[str]:
        names = ["f1_micro"] * self.multi_label + list(self.metrics)
        return [*names, *ABSTENTION_METRICS] if self.abstain else names

    def why_not(self, metric: str, depth: int) -> str | None:
        if metric in ABSTENTION_METRICS and not self.abstain:
            return "needs a model that abstains. Set task.abstain, as in {precision: 0.95}."
        is_idle = metric == "f1_micro" and not self.multi_label
        return "equals accuracy when a row has one label. Use accuracy." if is_idle else None


@register
class DomainAdaptOptions(LabelOptions):
    """One label for a text, learned for domains whose rows have no labels too."""

    type: Literal["domain_adapt"] = "domain_adapt"
    alpha: NonNegativeFloat | None = None
    """Replaces self-training with a domain loss of this weight. 0 uses no unlabelled row at all."""
    same_shares: bool = False
    """Tells self-training that each label is about as common in every domain."""
    unlabelled: Names = Field(default=[])
    """Domains whose labels neither training nor validation sees. The gate still does."""

    implementation = "trainer.tasks.domain_adapt:DomainAdapt"
    roles = (
        roles.TEXT,
        roles.TEXT_PAIR,
        replace(roles.LABEL, may_be_empty=True),
        Role("domain", "category", trains_only=True),
        roles.WEIGHT,
        roles.ID,
    )
    defaults: ClassVar = {"train": {"epochs": "auto"}}
    least_steps = 150

    @model_validator(mode="before")
    @classmethod
    def _own_task_is_adversarial(cls, given: Any) -> Any:
        # A user's own task that builds on these options computes with `alpha`.
        is_own = isinstance(given, dict) and given.get("type", "domain_adapt") != "domain_adapt"
        return {"alpha": _USUAL_ALPHA, **given} if is_own else given

    @model_validator(mode="after")
    def _keys_apply(self) -> "DomainAdaptOptions":
        if self.alpha and self.same_shares:
            raise ValueError(
                "`same_shares` is for self-training, which `alpha` replaces. Keep one."
            )
        return self
