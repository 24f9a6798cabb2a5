"""ModernBERT (Warner et al., 2024): rotary positions, local attention and a gated feed-forward."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from typing_extensions import Self

from trainer.checkpoint.names import WORDS
from trainer.encoders.families.base import (
    Activation,
    Dropouts,
    EncoderConfig,
    Heads,
    Pattern,
    Structure,
)
from trainer.encoders.families.weight_names import WeightNames

LayerType = Literal["full_attention", "sliding_attention"]

_BLOCK = "model.layers.#"
_LAYERS = {
    WORDS: "model.embeddings.tok_embeddings.weight",
    "encoder/embeddings/norm": "model.embeddings.norm",
    "encoder/blocks/#/attention_norm": f"{_BLOCK}.attn_norm",
    **{f"encoder/blocks/#/{name}": f"{_BLOCK}.attn.Wqkv" for name in ("query", "key", "value")},
    "encoder/blocks/#/merge": f"{_BLOCK}.attn.Wo",
    "encoder/blocks/#/output_norm": f"{_BLOCK}.mlp_norm",
    **{f"encoder/blocks/#/{name}": f"{_BLOCK}.mlp.Wi" for name in ("expand", "gate")},
    "encoder/blocks/#/contract": f"{_BLOCK}.mlp.Wo",
    "encoder/final_norm": "model.final_norm",
    "pooler": "head.dense",
    "pooler/norm": "head.norm",
    "head": "classifier",
    "masked_lm/bias": "decoder.bias",
}
_OLDER_BASES: dict[LayerType, tuple[str, float]] = {
    "full_attention": ("global_rope_theta", 160_000.0),
    "sliding_attention": ("local_rope_theta", 10_000.0),
}
"""The key under which `transformers` 4 saves each kind of layer's rotary base, and its default."""


class Rotary(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    rope_type: Literal["default"] = "default"
    rope_theta: PositiveFloat


class ModernBertConfig(EncoderConfig):
    title: ClassVar = "ModernBERT"
    class_prefix: ClassVar = "ModernBert"
    weight_names: ClassVar = WeightNames(
        "model.", _LAYERS, tied={"decoder.weight": WORDS}, answer_head="classifier"
    )
    fixed: ClassVar = ("type_vocab_size", "position_embedding_type")

    model_type: Literal["modernbert"] = "modernbert"
    max_position_embeddings: PositiveInt = 8192
    type_vocab_size: int = 0
    hidden_act: Activation = Field(default="gelu", alias="hidden_activation")
    hidden_dropout_prob: float = Field(default=0.0, alias="embedding_dropout")
    attention_probs_dropout_prob: float = Field(default=0.0, alias="attention_dropout")
    mlp_dropout: float = 0.0
    classifier_dropout: float = 0.0
    layer_norm_eps: float = Field(default=1e-5, alias="norm_eps")
    attention_bias: bool = False
    mlp_bias: bool = False
    norm_bias: bool = False
    classifier_bias: bool = False
    decoder_bias: bool = True
    classifier_pooling: Literal["cls", "mean"] = "cls"
    classifier_activation: Activation = "gelu"
    local_attention: PositiveInt = 128
    global_attn_every_n_layers: PositiveInt = 3
    layer_types: list[LayerType] | None = None
    rope_parameters: dict[LayerType, Rotary]

    @model_validator(mode="before")
    @classmethod
    def _from_older_keys(cls, given: Any) -> Any:
        rotary, scaling = dict(given.get("rope_parameters") or {}), given.get("rope_scaling") or {}
        for kind, (key, usual) in _OLDER_BASES.items():
            rotary[kind] = (
                {"rope_theta": given.get(key, usual)} | (rotary.get(kind) or {}) | scaling
            )
        return {**given, "rope_parameters": rotary}

    @model_validator(mode="after")
    def _types_every_layer(self) -> Self:
        if self.layer_types and len(self.layer_types) != self.num_hidden_layers:
            raise ValueError("layer_types does not have num_hidden_layers entries")
        return self

    @property
    def structure(self) -> Structure:
        return Structure(
            position_table=False,
            norms_first=True,
            is_gated=True,
            attention_bias=self.attention_bias,
            feed_forward_bias=self.mlp_bias,
            norm_bias=self.norm_bias,
        )

    @property
    def heads(self) -> Heads:
        return Heads(
            pooled=self.classifier_pooling,
            pooler_activation=self.classifier_activation,
            pooler_bias=self.classifier_bias,
            pooler_norm=True,
            pooler_reads_tokens=True,
            masked_lm_bias=self.decoder_bias,
        )

    @property
    def dropouts(self) -> Dropouts:
        rates = super().dropouts
        return rates._replace(merged=rates.attention, expanded=self.mlp_dropout, contracted=0.0)

    def pattern(self, layer: int) -> Pattern:
        kind = self._type(layer)
        reach = self.local_attention // 2 if kind == "sliding_attention" else None
        return Pattern(reach, self.rope_parameters[kind].rope_theta)

    def with_layers(self, layers: Sequence[int]) -> Self:
        if layers[0] != 0 or 0 in layers[1:]:
            raise ValueError("ModernBERT's layer 0 is unlike the others. List it first, and once.")
        kinds = list(map(self._type, layers))
        return super().with_layers(layers).model_copy(update={"layer_types": kinds})

    def settings(self) -> dict[str, Any]:
        bases = {
            key: self.rope_parameters[own].rope_theta for own, (key, _) in _OLDER_BASES.items()
        }
        return super().settings() | bases

    def _type(self, layer: int) -> LayerType:
        if self.layer_types:
            return self.layer_types[layer]
        return "sliding_attention" if layer % self.global_attn_every_n_layers else "full_attention"
