"""The options of `seq2seq`."""

from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from schemas import roles
from schemas.roles import Role
from schemas.tasks.base import Better, TaskOptions, register

SOURCE = Role("source", "text", served=True, aliases=("src", "input"))
TARGET = Role("target", "text", aliases=("tgt", "output"))


@register
class Seq2seqOptions(TaskOptions):
    """Translates or continues a text, with a sharded Transformer (tensor2tensor's `symshard`)."""

    type: Literal["seq2seq"] = "seq2seq"
    decoder_only: bool = False
    """Trains a language model on the role `text`. The export continues a given text."""
    shards: int = Field(default=2, ge=1, le=64)
    """The number of narrow Transformers, which `runtime.split: model` spreads over devices."""
    hidden: int = Field(default=128, ge=2, le=4096, multiple_of=2)
    """The width of one shard."""
    heads: PositiveInt = 4
    """The number of attention heads in each shard."""
    intermediate: int | None = Field(default=None, ge=1, le=16384)
    """The width of the feed-forward layers. By default four times `hidden`."""
    layers: int = Field(default=3, ge=1, le=48)
    """The number of layers in the encoder, and also in the decoder."""
    mix_fraction: float = Field(default=0.5, ge=0, le=1)
    """The share of each sub-layer's channels that is summed over the shards."""
    vocabulary: int = Field(default=8000, ge=10, le=250_000)
    """How many word pieces to learn, for source and target together."""
    lowercase: bool = False
    """Lower-cases all texts. BLEU then ignores letter case too."""
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    """The share of a target's probability that goes to the other pieces in training."""
    beam: int = Field(default=4, ge=1, le=32)
    """How many hypotheses the export's search keeps. Its signature `greedy` keeps one."""
    length_penalty: NonNegativeFloat = 1.0
    """A hypothesis's log probability is divided by `((5 + pieces) / 6)` to this power."""

    implementation = "trainer.tasks.seq2seq.task:Seq2seq"
    has_encoder = False
    roles = (SOURCE, TARGET, roles.PROSE, roles.WEIGHT, roles.ID)
    outputs = ("target",)
    metrics: ClassVar[dict[str, Better]] = {"bleu": "higher", "perplexity": "lower"}
    unvalidated = ("bleu",)
    export_only = ("beam", "length_penalty")
    defaults: ClassVar = {
        "model": {"dropout": 0.1},
        "train": {"epochs": 10, "batch_size": 64, "learning_rate": 2e-3, "optimizer": "adamw"},
    }

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> "Seq2seqOptions":
        if self.hidden % self.heads:
            raise ValueError(f"`heads` ({self.heads}) must divide `hidden` ({self.hidden}).")
        return self

    @property
    def chosen_roles(self) -> list[Role]:
        texts = [roles.PROSE] if self.decoder_only else [SOURCE, TARGET]
        return [*texts, roles.WEIGHT, roles.ID]

    @property
    def reported(self) -> list[str]:
        return ["perplexity"] if self.decoder_only else list(self.metrics)

    @property
    def shard_count(self) -> int:
        return self.shards

    def why_not(self, metric: str, depth: int) -> str | None:
        is_idle = metric == "bleu" and self.decoder_only
        return "needs targets, and `decoder_only` has none. Use perplexity." if is_idle else None
