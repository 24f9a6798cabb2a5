"""The interface of an encoder family: its settings, how its network differs, and its names."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator
from typing_extensions import Self

from schemas.errors import Problem
from schemas.sections.model import Model
from trainer.encoders.families.weight_names import WeightNames

Activation = Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "silu"]
ProblemType = Literal["regression", "single_label_classification", "multi_label_classification"]

_REFUSED_KEYS = {
    "auto_map": "the model runs code of its own, which Weft does not",
    "quantization_config": "the weights are quantised, and Weft reads floats only",
    "pruned_heads": "some attention heads are pruned, and Weft needs all of them",
    "add_cross_attention": "the model is a decoder, not an encoder",
    "is_causal": "the model is a decoder, not an encoder",
}
"""The keys that change what `transformers` computes if they are set, and why Weft cannot follow."""


class Structure(NamedTuple):
    """How a family's network differs from BERT's, whose choices are the defaults."""

    position_table: bool = True
    padding_position: int | None = None
    """If set, the padding token has this id and this position, and others count from the next."""
    relative_buckets: int = 0
    """The rows of the learned attention bias, which `EncoderConfig.bucket` chooses among."""
    norms_first: bool = False
    """Whether a norm precedes each sublayer and ends the encoder, rather than follows each."""
    is_gated: bool = False
    attention_bias: bool = True
    feed_forward_bias: bool = True
    norm_bias: bool = True


class Pattern(NamedTuple):
    """What one layer's attention sees."""

    reach: int | None = None
    """The greatest distance at which a token sees another, if it is limited."""
    rotary_base: float | None = None
    """The base of the wavelengths of rotary positions (Su et al., 2021), if the layer has them."""


class Heads(NamedTuple):
    """The layers between the last hidden states and the logits. The defaults are BERT's."""

    pooled: Literal["cls", "mean"] = "cls"
    """What the pooler reads. The pooler is the dense layer below the family's classifier."""
    pooler_activation: str = "tanh"
    pooler_bias: bool = True
    pooler_norm: bool = False
    pooler_reads_tokens: bool = False
    """Whether a head on each token lies above the pooler's layers too."""
    masked_lm_activation: str | None = None
    """The activation of the masked-LM head's own layer, or None if it uses the pooler instead."""
    masked_lm_bias: bool = True


class Dropouts(NamedTuple):
    """The dropout rate at each place, in the order of the forward pass."""

    embeddings: float
    attention: float
    merged: float
    expanded: float
    contracted: float
    pooler: float
    head: float


class EncoderConfig(BaseModel):
    """An encoder's size and settings. Fields have BERT's names, and the family's as aliases."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    title: ClassVar[str]
    """The family's name in messages."""
    class_prefix: ClassVar[str]
    """How the names of its classes begin in `transformers`."""
    weight_names: ClassVar[WeightNames]
    fixed: ClassVar[tuple[str, ...]] = ()
    """The fields that are constants in this family, and no part of its `config.json`."""

    model_type: str
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    intermediate_size: PositiveInt
    max_position_embeddings: PositiveInt = 512
    type_vocab_size: NonNegativeInt = 2
    hidden_act: Activation = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    classifier_dropout: float | None = None
    layer_norm_eps: float = 1e-12
    initializer_range: float = 0.02
    tie_word_embeddings: bool = True
    id2label: dict[int, str] = {}
    problem_type: ProblemType | None = None

    @model_validator(mode="before")
    @classmethod
    def _can_be_followed(cls, given: Any) -> Any:
        for key, reason in _REFUSED_KEYS.items():
            if given.get(key):
                raise ValueError(f"{key} is set: {reason}")
        return {key: value for key, value in given.items() if key not in cls.fixed}

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden_size % self.num_attention_heads:
            raise ValueError("num_attention_heads does not divide hidden_size")
        return self

    # What a family overrides.

    @property
    def structure(self) -> Structure:
        return Structure()

    @property
    def heads(self) -> Heads:
        return Heads(masked_lm_activation=self.hidden_act)

    @property
    def dropouts(self) -> Dropouts:
        rate, head = self.hidden_dropout_prob, self.classifier_dropout
        attention = self.attention_probs_dropout_prob
        return Dropouts(rate, attention, rate, 0.0, rate, 0.0, rate if head is None else head)

    @property
    def token_dropout(self) -> float:
        """The dropout rate below a head that tags each token."""
        return self.dropouts.head

    @property
    def reads_pairs(self) -> bool:
        return True

    def pattern(self, layer: int) -> Pattern:
        return Pattern()

    def bucket(self, distances: np.ndarray) -> np.ndarray:
        """Returns the row of the relative attention bias for keys this far after their queries."""
        raise NotImplementedError

    def with_layers(self, layers: Sequence[int]) -> Self:
        """Returns the config of the encoder that keeps these layers, or raises `ValueError`."""
        return self.model_copy(update={"num_hidden_layers": len(layers)})

    def with_dropout(self, rate: float | None) -> Self:
        """Returns a copy with every dropout rate set to `rate`, or this config if it is None."""
        rates = {name: rate for name in type(self).model_fields if "dropout" in name}
        return self if rate is None else self.model_copy(update=rates)

    def settings(self) -> dict[str, Any]:
        """Returns the contents of the family's `config.json`."""
        return self.model_dump(by_alias=True, exclude=set(self.fixed))

    # What follows from the above.

    @property
    def most_tokens(self) -> int:
        """The length of the longest sequence that has a position for each token."""
        padding = self.structure.padding_position
        return self.max_position_embeddings - (0 if padding is None else padding + 1)

    @property
    def learning_rate(self) -> float:
        """The default peak learning rate for fine-tuning, which is lower for wider encoders."""
        return 2e-4 if self.hidden_size <= 384 else 5e-5 if self.hidden_size <= 768 else 2e-5

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the variable shapes of the encoder, the pooler and the pretraining heads."""
        hidden, inner = self.hidden_size, self.intermediate_size
        structure, heads = self.structure, self.heads
        tables = {
            "encoder/embeddings/words": (self.vocab_size, hidden),
            "encoder/embeddings/positions": (
                self.max_position_embeddings * structure.position_table,
                hidden,
            ),
            "encoder/embeddings/segments": (self.type_vocab_size, hidden),
            "encoder/relative_bias": (structure.relative_buckets, self.num_attention_heads),
            "masked_lm/bias": (self.vocab_size * heads.masked_lm_bias,),
        }
        shapes: dict[str, tuple[int, ...]] = {n: shape for n, shape in tables.items() if shape[0]}

        def dense(name: str, inputs: int, outputs: int, bias: bool = True) -> None:
            shapes[f"{name}/kernel"] = (inputs, outputs)
            shapes.update({f"{name}/bias": (outputs,)} if bias else {})

        def norm(name: str) -> None:
            shapes[f"{name}/gamma"] = (hidden,)
            shapes.update({f"{name}/beta": (hidden,)} if structure.norm_bias else {})

        norm("encoder/embeddings/norm")
        for index in range(self.num_hidden_layers):
            block = f"encoder/blocks/{index}/"
            for name in ("query", "key", "value", "merge"):
                dense(block + name, hidden, hidden, structure.attention_bias)
            for name in ("expand", "gate")[: 1 + structure.is_gated]:
                dense(block + name, hidden, inner, structure.feed_forward_bias)
            dense(block + "contract", inner, hidden, structure.feed_forward_bias)
            if index or not structure.norms_first:
                norm(block + "attention_norm")
            norm(block + "output_norm")
        if structure.norms_first:
            norm("encoder/final_norm")
        dense("pooler", hidden, hidden, heads.pooler_bias)
        if heads.pooler_norm:
            norm("pooler/norm")
        if heads.masked_lm_activation:
            dense("masked_lm/transform", hidden, hidden)
            norm("masked_lm/norm")
        dense("next_sentence", hidden, 2)
        return shapes

    def misfits(self, model: Model, roles: Collection[str]) -> list[Problem]:
        """Returns a problem for each thing that the spec or data needs and the encoder lacks."""
        problems = []
        if model.max_length > (limit := self.most_tokens):
            message = f"the encoder has {limit} positions. Set {limit} or less."
            problems.append(Problem(message, key=("model", "max_length")))
        if "text_pair" in roles and not self.reads_pairs:
            message = "has one segment only, so it cannot read text pairs. Choose another."
            problems.append(Problem(message, key=("model", "encoder")))
        return problems
