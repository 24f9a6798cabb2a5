"""MPNet (Song et al., 2020): RoBERTa without segments, plus T5's relative attention bias."""

from typing import ClassVar, Literal

import numpy as np

from trainer.checkpoint.names import WORDS
from trainer.encoders.families import roberta
from trainer.encoders.families.base import Structure
from trainer.encoders.families.weight_names import WeightNames

_BLOCK = "mpnet.encoder.layer.#"
_LAYERS = {
    WORDS: "mpnet.embeddings.word_embeddings.weight",
    "encoder/embeddings/positions": "mpnet.embeddings.position_embeddings.weight",
    "encoder/embeddings/norm": "mpnet.embeddings.LayerNorm",
    "encoder/relative_bias": "mpnet.encoder.relative_attention_bias.weight",
    "encoder/blocks/#/query": f"{_BLOCK}.attention.attn.q",
    "encoder/blocks/#/key": f"{_BLOCK}.attention.attn.k",
    "encoder/blocks/#/value": f"{_BLOCK}.attention.attn.v",
    "encoder/blocks/#/merge": f"{_BLOCK}.attention.attn.o",
    "encoder/blocks/#/attention_norm": f"{_BLOCK}.attention.LayerNorm",
    "encoder/blocks/#/expand": f"{_BLOCK}.intermediate.dense",
    "encoder/blocks/#/contract": f"{_BLOCK}.output.dense",
    "encoder/blocks/#/output_norm": f"{_BLOCK}.output.LayerNorm",
    "pooler": "mpnet.pooler.dense",
}


class MPNetConfig(roberta.RobertaConfig):
    title: ClassVar = "MPNet"
    class_prefix: ClassVar = "MPNet"
    weight_names: ClassVar = WeightNames(
        "mpnet.", _LAYERS | roberta.HEAD_LAYERS, roberta.IN_CLASSIFIER, roberta.TIED
    )
    fixed: ClassVar = ("type_vocab_size", "classifier_dropout", "pad_token_id")

    model_type: Literal["mpnet"] = "mpnet"  # type: ignore[assignment]
    type_vocab_size: int = 0
    relative_attention_num_buckets: Literal[32] = 32

    @property
    def structure(self) -> Structure:
        return super().structure._replace(relative_buckets=self.relative_attention_num_buckets)

    def bucket(self, distances: np.ndarray) -> np.ndarray:
        """Each direction has 8 buckets of one distance, and 8 that widen up to 128 tokens."""
        sizes = np.abs(distances)
        # The far buckets start at 8 times the powers of the square root of 2.
        far = 8 + np.searchsorted(64 * 2 ** np.arange(1, 8), np.square(sizes), side="right")
        return np.where(sizes < 8, sizes, far) + 16 * (distances > 0)
