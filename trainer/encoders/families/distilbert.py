"""DistilBERT (Sanh et al., 2019): BERT without segments, and with a ReLU below its classifier."""

from typing import ClassVar, Literal

from pydantic import Field, PositiveInt

from trainer.checkpoint.names import WORDS
from trainer.encoders.families.base import Activation, Dropouts, EncoderConfig, Heads
from trainer.encoders.families.weight_names import WeightNames

_BLOCK = "distilbert.transformer.layer.#"
_LAYERS = {
    WORDS: "distilbert.embeddings.word_embeddings.weight",
    "encoder/embeddings/positions": "distilbert.embeddings.position_embeddings.weight",
    "encoder/embeddings/norm": "distilbert.embeddings.LayerNorm",
    "encoder/blocks/#/query": f"{_BLOCK}.attention.q_lin",
    "encoder/blocks/#/key": f"{_BLOCK}.attention.k_lin",
    "encoder/blocks/#/value": f"{_BLOCK}.attention.v_lin",
    "encoder/blocks/#/merge": f"{_BLOCK}.attention.out_lin",
    "encoder/blocks/#/attention_norm": f"{_BLOCK}.sa_layer_norm",
    "encoder/blocks/#/expand": f"{_BLOCK}.ffn.lin1",
    "encoder/blocks/#/contract": f"{_BLOCK}.ffn.lin2",
    "encoder/blocks/#/output_norm": f"{_BLOCK}.output_layer_norm",
    "pooler": "pre_classifier",
    "head": "classifier",
    "masked_lm/transform": "vocab_transform",
    "masked_lm/norm": "vocab_layer_norm",
    "masked_lm/bias": "vocab_projector.bias",
}


class DistilBertConfig(EncoderConfig):
    title: ClassVar = "DistilBERT"
    class_prefix: ClassVar = "DistilBert"
    weight_names: ClassVar = WeightNames(
        "distilbert.", _LAYERS, tied={"vocab_projector.weight": WORDS}
    )
    fixed: ClassVar = ("type_vocab_size", "layer_norm_eps")

    model_type: Literal["distilbert"] = "distilbert"
    hidden_size: PositiveInt = Field(alias="dim")
    num_hidden_layers: PositiveInt = Field(alias="n_layers")
    num_attention_heads: PositiveInt = Field(alias="n_heads")
    intermediate_size: PositiveInt = Field(alias="hidden_dim")
    type_vocab_size: int = 0
    hidden_act: Activation = Field(default="gelu", alias="activation")
    hidden_dropout_prob: float = Field(default=0.1, alias="dropout")
    attention_probs_dropout_prob: float = Field(default=0.1, alias="attention_dropout")
    classifier_dropout: float = Field(default=0.2, alias="seq_classif_dropout")
    sinusoidal_pos_embds: bool = False
    """Says only how the table of positions began. The checkpoint holds its values."""

    @property
    def heads(self) -> Heads:
        return super().heads._replace(pooler_activation="relu")

    @property
    def dropouts(self) -> Dropouts:
        return super().dropouts._replace(merged=0.0)

    @property
    def token_dropout(self) -> float:
        return self.hidden_dropout_prob
