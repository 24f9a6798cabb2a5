"""The encoder families, by the `model_type` of their `config.json`. None imports TensorFlow.

A family is one file with a subclass of `EncoderConfig`, and an entry in `FAMILIES`.
"""

from collections.abc import Collection, Mapping
from typing import Any

from schemas.errors import quote
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.families.bert import BertConfig
from trainer.encoders.families.distilbert import DistilBertConfig
from trainer.encoders.families.modernbert import ModernBertConfig
from trainer.encoders.families.mpnet import MPNetConfig
from trainer.encoders.families.roberta import RobertaConfig, XLMRobertaConfig
from trainer.encoders.families.weight_names import WeightNames

FAMILIES: dict[str, type[EncoderConfig]] = {
    family.model_fields["model_type"].default: family
    for family in (
        BertConfig,
        DistilBertConfig,
        RobertaConfig,
        XLMRobertaConfig,
        MPNetConfig,
        ModernBertConfig,
    )
}


def read_config(settings: Mapping[str, Any]) -> EncoderConfig:
    """Returns the config for the contents of a `config.json`. Google's BERT names no type.

    Raises:
        ValueError: If Weft lacks the family, or a setting asks for something that it cannot do.
    """
    kind = settings.get("model_type", "bert")
    if kind not in FAMILIES:
        raise ValueError(f"model_type should be one of {', '.join(FAMILIES)}, but is {quote(kind)}")
    return FAMILIES[kind].model_validate(settings)


def names_of(stored: Collection[str]) -> WeightNames:
    """Returns the naming that explains most of a checkpoint's variables, or on a tie BERT's."""
    namings = dict.fromkeys(family.weight_names for family in FAMILIES.values())
    return max(namings, key=lambda naming: sum(map(naming.knows, stored)))


def plain_config(hidden: int, layers: int, heads: int, inner: int, pieces: int) -> EncoderConfig:
    """Returns the config of a standard Transformer that starts from random weights."""
    return BertConfig(
        vocab_size=pieces,
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        intermediate_size=inner,
    )
