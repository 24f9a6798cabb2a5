"""The options of `classify`."""

from typing import ClassVar, Literal

from schemas import roles
from schemas.tasks.base import Better, ClassWeights, TaskOptions, register


@register
class ClassifyOptions(TaskOptions):
    """One label for a text or a pair of texts."""

    type: Literal["classify"] = "classify"
    class_weights: ClassWeights = None
    """Each label's weight in the loss; one left out weighs 1. `balanced` evens the labels out."""

    implementation = "trainer.tasks.classify:Classify"
    roles = (roles.TEXT, roles.TEXT_PAIR, roles.LABEL, roles.WEIGHT, roles.ID)
    outputs = ("label",)
    metrics: ClassVar[dict[str, Better]] = {
        "accuracy": "higher",
        "f1_macro": "higher",
        "precision_macro": "higher",
        "recall_macro": "higher",
        "auc": "higher",
        "log_loss": "lower",
    }
