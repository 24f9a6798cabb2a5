"""RoBERTa (Liu et al., 2019) and XLM-RoBERTa (Conneau et al., 2020), which share one network."""

from typing import ClassVar, Literal

from pydantic import NonNegativeInt

from trainer.checkpoint.names import HUGGING_FACE, WORDS
from trainer.encoders.families.base import Dropouts, EncoderConfig, Heads, Structure
from trainer.encoders.families.weight_names import WeightNames

HEAD_LAYERS = {
    "head": "classifier.out_proj",
    "masked_lm/transform": "lm_head.dense",
    "masked_lm/norm": "lm_head.layer_norm",
    "masked_lm/bias": "lm_head.bias",
}
IN_CLASSIFIER = {"pooler": "classifier.dense"}
TIED = {"lm_head.decoder.weight": WORDS, "lm_head.decoder.bias": "masked_lm/bias"}
_LAYERS = {
    ours: theirs.replace("bert.", "roberta.")
    for ours, theirs in HUGGING_FACE.items()
    if theirs.startswith("bert.")
}


class RobertaConfig(EncoderConfig):
    title: ClassVar = "RoBERTa"
    class_prefix: ClassVar = "Roberta"
    weight_names: ClassVar = WeightNames("roberta.", _LAYERS | HEAD_LAYERS, IN_CLASSIFIER, TIED)

    model_type: Literal["roberta"] = "roberta"
    pad_token_id: NonNegativeInt = 1

    @property
    def structure(self) -> Structure:
        return Structure(padding_position=self.pad_token_id)

    @property
    def heads(self) -> Heads:
        return Heads(masked_lm_activation="gelu")

    @property
    def dropouts(self) -> Dropouts:
        rates = super().dropouts
        return rates._replace(pooler=rates.head)


class XLMRobertaConfig(RobertaConfig):
    title: ClassVar = "XLM-RoBERTa"
    class_prefix: ClassVar = "XLMRoberta"

    model_type: Literal["xlm-roberta"] = "xlm-roberta"  # type: ignore[assignment]
