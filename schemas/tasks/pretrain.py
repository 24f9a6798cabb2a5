"""The options of `pretrain`."""

from typing import ClassVar, Literal

from pydantic import Field, PositiveInt

from schemas import roles
from schemas.errors import Problem
from schemas.sections.data import Data
from schemas.sections.model import Model
from schemas.tasks.base import Better, TaskOptions, register

NEXT_SENTENCE = "next_sentence_accuracy"


@register
class PretrainOptions(TaskOptions):
    """Learns to restore masked word pieces in running text (Devlin et al., 2019)."""

    type: Literal["pretrain"] = "pretrain"
    next_sentence: bool = True
    """Also learns whether the second part of a record follows the first."""
    mask_rate: float = Field(default=0.15, gt=0, lt=1)
    """The share of a record's pieces that is chosen for masking."""
    max_predictions: PositiveInt | None = None
    """The most masked pieces in a record. By default only `mask_rate` limits them."""
    whole_word: bool = False
    """Chooses all the pieces of a word together, and treats them alike."""
    dupe_factor: int = Field(default=1, ge=1, le=100)
    """How many times the text is stored, each time with different pairs and masks."""
    dynamic_masking: bool = True
    """Draws new masks in each epoch. Otherwise training uses the stored masks."""
    top_k: int = Field(default=5, ge=1, le=100)
    """How many candidates the export gives for a `[MASK]`."""
    max_masks: int = Field(default=8, ge=1, le=64)
    """How many `[MASK]`s of a text the export fills."""

    implementation = "trainer.tasks.pretrain.task:Pretrain"
    source = "documents"
    roles = (roles.PROSE, roles.ID)
    outputs = ("candidates", "probabilities")
    metrics: ClassVar[dict[str, Better]] = {
        "masked_lm_loss": "lower",
        "masked_lm_accuracy": "higher",
    }
    padded: ClassVar = dict.fromkeys(["candidates", "probabilities", "logits"], "masks")
    # The usual encoder was saved without its masked-LM head.
    defaults: ClassVar = {"model": {"encoder": "google/bert_uncased_L-2_H-128_A-2"}}
    special_pieces = ("[MASK]",)
    export_only = ("top_k", "max_masks")

    @classmethod
    def direction(cls, metric: str) -> Better | None:
        return "higher" if metric == NEXT_SENTENCE else super().direction(metric)

    @property
    def reported(self) -> list[str]:
        return [*self.metrics, *[NEXT_SENTENCE] * self.next_sentence]

    def why_not(self, metric: str, depth: int) -> str | None:
        is_off = metric == NEXT_SENTENCE and not self.next_sentence
        return "needs task.next_sentence: true." if is_off else None

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        problems = super().misfits(data, model)
        if model.pooling in ("cls", "mean"):
            message = "is not used in pretraining. Set it in the spec that fine-tunes."
            problems.append(Problem(message, key=("model", "pooling")))
        return problems
