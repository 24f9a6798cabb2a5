"""The options of `classify` and `domain_adapt`."""

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, model_validator

from schemas import roles
from schemas.roles import Role
from schemas.sections.base import Names
from schemas.tasks.base import Better, ClassWeights, TaskOptions, register

METRICS: dict[str, Better] = {
    "accuracy": "higher",
    "f1_macro": "higher",
    "precision_macro": "higher",
    "recall_macro": "higher",
    "auc": "higher",
    "log_loss": "lower",
}
_SEPARATORS = ",;|"


class LabelOptions(TaskOptions):
    """The options of a task that predicts a label."""

    class_weights: ClassWeights = None
    """Each label's weight in the loss; one left out weighs 1. `balanced` evens the labels out."""

    outputs: ClassVar[tuple[str, ...]] = ("label",)
    metrics: ClassVar = METRICS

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
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """For `multi_label`: the export answers the labels that are at least this probable."""

    roles = (roles.TEXT, roles.TEXT_PAIR, roles.LABEL, roles.WEIGHT, roles.ID)
    padded: ClassVar = {"labels": "label_count"}
    export_only = ("threshold",)

    @model_validator(mode="after")
    def _keys_apply(self) -> "ClassifyOptions":
        if not self.multi_label and (self.separators, self.threshold) != (_SEPARATORS, 0.5):
            raise ValueError("`separators` and `threshold` need `multi_label: true`.")
        return self

    @property
    def implementation(self) -> str:  # type: ignore[override]
        name = "multi_label:MultiLabel" if self.multi_label else "classify:Classify"
        return f"trainer.tasks.{name}"

    @classmethod
    def direction(cls, metric: str) -> Better | None:
        return "higher" if metric == "f1_micro" else super().direction(metric)

    @property
    def chosen_roles(self) -> list[Role]:
        several = Role("label", "categories", aliases=("labels",), separators=self.separators)
        return [several if self.multi_label and r.name == "label" else r for r in self.roles]

    @property
    def reported(self) -> list[str]:
        return ["f1_micro"] * self.multi_label + list(self.metrics)

    def why_not(self, metric: str, depth: int) -> str | None:
        is_idle = metric == "f1_micro" and not self.multi_label
        return "equals accuracy when a row has one label. Use accuracy." if is_idle else None


@register
class DomainAdaptOptions(LabelOptions):
    """Learns features that predict the label but not the domain, from unlabelled rows too."""

    type: Literal["domain_adapt"] = "domain_adapt"
    alpha: NonNegativeFloat = 0.1
    """The weight of the domain's loss."""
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
