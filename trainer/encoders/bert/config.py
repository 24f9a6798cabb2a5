"""The size and settings of a BERT encoder, named as in Hugging Face's `config.json`."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from schemas.errors import Problem
from schemas.sections.model import Model


class BertConfig(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    model_type: Literal["bert"] = "bert"
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    intermediate_size: PositiveInt
    max_position_embeddings: PositiveInt = 512
    type_vocab_size: PositiveInt = 2
    hidden_act: Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu"] = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    layer_norm_eps: float = 1e-12
    initializer_range: float = 0.02
    id2label: dict[int, str] = {}

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> "BertConfig":
        if self.hidden_size % self.num_attention_heads:
            raise ValueError("num_attention_heads does not divide hidden_size")
        return self

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the variable shapes of the encoder, the pooler and the pretraining heads."""
        hidden, inner = self.hidden_size, self.intermediate_size
        shapes: dict[str, tuple[int, ...]] = {
            "encoder/embeddings/words": (self.vocab_size, hidden),
            "encoder/embeddings/positions": (self.max_position_embeddings, hidden),
            "encoder/embeddings/segments": (self.type_vocab_size, hidden),
            "masked_lm/bias": (self.vocab_size,),
        }
        square = (hidden, hidden)
        kernels = {"pooler": square, "masked_lm/transform": square, "next_sentence": (hidden, 2)}
        norms = ["encoder/embeddings/norm", "masked_lm/norm"]
        for index in range(self.num_hidden_layers):
            block = f"encoder/blocks/{index}/"
            kernels |= {block + name: square for name in ("query", "key", "value", "merge")}
            kernels |= {block + "expand": (hidden, inner), block + "contract": (inner, hidden)}
            norms += [block + "attention_norm", block + "output_norm"]
        for layer, shape in kernels.items():
            shapes |= {f"{layer}/kernel": shape, f"{layer}/bias": shape[1:]}
        for layer in norms:
            shapes |= {f"{layer}/gamma": (hidden,), f"{layer}/beta": (hidden,)}
        return shapes

    def with_dropout(self, rate: float | None) -> "BertConfig":
        """Returns a copy with both dropout rates set to `rate`, or this config if it is None."""
        rates = {"hidden_dropout_prob": rate, "attention_probs_dropout_prob": rate}
        return self if rate is None else self.model_copy(update=rates)

    @property
    def learning_rate(self) -> float:
        """The default peak learning rate for fine-tuning, which is lower for wider encoders."""
        return 2e-4 if self.hidden_size <= 384 else 5e-5 if self.hidden_size <= 768 else 2e-5

    def misfits(self, model: Model, roles: Collection[str]) -> list[Problem]:
        """Returns a problem for each thing that the spec or data needs and the encoder lacks."""
        problems = []
        if model.max_length > (limit := self.max_position_embeddings):
            message = f"the encoder has {limit} positions. Set {limit} or less."
            problems.append(Problem(message, key=("model", "max_length")))
        if "text_pair" in roles and self.type_vocab_size < 2:
            message = "has one segment only, so it cannot read text pairs. Choose another."
            problems.append(Problem(message, key=("model", "encoder")))
        return problems
