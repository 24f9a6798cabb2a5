"""BERT (Devlin et al., 2019), which MiniLM, E5 and BGE are too."""

from typing import ClassVar, Literal

from pydantic import PositiveInt

from trainer.checkpoint import names
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.families.weight_names import WeightNames


class _BertNames(WeightNames):
    """Also reads the names of Google's TensorFlow checkpoints, with Adam's moments."""

    def ours(self, stored: str) -> list[names.Renamed]:
        return [names.ours(stored)]


class BertConfig(EncoderConfig):
    title: ClassVar = "BERT"
    class_prefix: ClassVar = "Bert"
    weight_names: ClassVar = _BertNames("bert.", names.HUGGING_FACE, tied=names.TIED)

    model_type: Literal["bert"] = "bert"
    type_vocab_size: PositiveInt = 2

    @property
    def reads_pairs(self) -> bool:
        return self.type_vocab_size > 1
