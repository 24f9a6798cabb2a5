"""The options of the tasks that read whole words: `lstm_lm`, `rnn_classify`, `spinn`."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from schemas import roles
from schemas.roles import Role
from schemas.sections.base import Location
from schemas.sections.train import Train
from schemas.tasks.base import Better, TaskOptions, register
from schemas.tasks.classify import LabelOptions


class WordOptions(TaskOptions):
    tokens: Literal["words", "spaces"] = "words"
    """`words` splits off punctuation too. `spaces` is for text that is already tokenised."""
    lowercase: bool = True
    """Lower-cases all texts."""
    vocabulary: int = Field(default=50_000, ge=1, le=1_000_000)
    """How many of the commonest training words are known. All others are `<unk>`."""
    min_count: PositiveInt = 2
    """A word that occurs fewer times counts as unknown, so that `<unk>` is trained."""
    embedding: int = Field(default=128, ge=1, le=4096)
    """The size of a word's vector. With `vectors`, the file's size is used."""

    has_encoder = False


@register
class LstmLmOptions(WordOptions):
    """A language model: one LSTM with a projection (Jozefowicz et al., 2016)."""

    type: Literal["lstm_lm"] = "lstm_lm"
    lowercase: bool = False
    """Lower-cases all texts."""
    cells: int = Field(default=512, ge=1, le=8192)
    """The LSTM's size. Its output is projected to the size `embedding`."""
    unroll: int = Field(default=20, ge=1, le=1024)
    """The words in a record, which is how far gradients flow back. The state is carried further."""
    samples: int = Field(default=1024, ge=0, le=65536)
    """Words drawn for training's sampled softmax; 0 for the full one."""
    shards: int = Field(default=1, ge=1, le=64)
    """The number of shards of the embedding and softmax tables."""
    top_k: int = Field(default=5, ge=1, le=100)
    """How many next words the export gives."""

    implementation = "trainer.tasks.recurrent.lstm_lm:LstmLm"
    source = "documents"
    roles = (roles.PROSE, roles.ID)
    outputs = ("candidates", "probabilities", "perplexity")
    metrics: ClassVar[dict[str, Better]] = {"bits_per_byte": "lower", "perplexity": "lower"}
    unvalidated = ("bits_per_byte",)
    export_only = ("top_k",)
    defaults: ClassVar = {
        "model": {"dropout": 0.3},
        "train": {
            "epochs": 10,
            "optimizer": "adagrad",
            "accumulator": 1.0,
            "learning_rate": 0.2,
            "schedule": "constant",
            "warmup": 0,
            "clip_norm": 0,
        },
    }

    @property
    def shard_count(self) -> int:
        return self.shards

    def parts(self, train: Train) -> dict[str, dict[str, Any]]:
        return {
            "words": {"gradient_scale": train.batch_size},
            "lstm": {"clip_norm": train.clip_norm or 10.0, "average": train.average or 0.999},
        }


class WordLabelOptions(WordOptions, LabelOptions):
    vectors: Location | None = None
    """A text file of GloVe, word2vec or fastText vectors to start from. Its words are known too."""

    defaults: ClassVar = {
        "model": {"dropout": 0.3},
        "train": {"epochs": 8, "learning_rate": 2e-3, "clip_norm": 5.0},
    }

    @property
    def vector_file(self) -> str | None:
        return self.vectors


@register
class RnnClassifyOptions(WordLabelOptions):
    """One label for a text, from the last state of a recurrent network."""

    type: Literal["rnn_classify"] = "rnn_classify"
    cell: Literal["simple", "gru", "lstm"] = "gru"
    """The kind of recurrent cell."""
    hidden: int = Field(default=128, ge=1, le=4096)
    """The size of a cell's state."""
    layers: int = Field(default=1, ge=1, le=8)
    """The number of stacked cells."""

    implementation = "trainer.tasks.recurrent.rnn_classify:RnnClassify"
    roles = (roles.TEXT, roles.LABEL, roles.WEIGHT, roles.ID)


@register
class SpinnOptions(WordLabelOptions):
    """One label for two sentences, each composed along its parse (Bowman et al., 2016)."""

    type: Literal["spinn"] = "spinn"
    tokens: Literal["words", "spaces"] = "spaces"
    """How text is split. `words` applies only without `trees`, as a parse is already split."""
    trees: bool = True
    """If false, brackets are ignored and words are composed from left to right."""
    hidden: int = Field(default=100, ge=1, le=2048)
    """The size of a phrase's vector."""
    tracker: int = Field(default=32, ge=0, le=1024)
    """The size of the tracking LSTM; 0 for none."""
    classifier: int = Field(default=256, ge=1, le=8192)
    """The size of the hidden layer that reads both sentences."""

    implementation = "trainer.tasks.recurrent.spinn:Spinn"
    roles = (
        Role(
            "text", "parse", served=True, aliases=("sentence1_binary_parse", "premise"), groups=True
        ),
        Role("text_pair", "parse", served=True, aliases=("sentence2_binary_parse", "hypothesis")),
        replace(roles.LABEL, may_be_empty=True, aliases=("gold_label",)),
        roles.WEIGHT,
        roles.ID,
    )

    @property
    def chosen_roles(self) -> list[Role]:
        return [replace(r, kind="text") if r.served and not self.trees else r for r in self.roles]

    def parts(self, train: Train) -> dict[str, dict[str, Any]]:
        return {"words": {"frozen": True}} if self.vectors else {}
