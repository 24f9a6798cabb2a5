"""What `tag` and `answer` share: an encoder with a head on every token."""

import abc
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from trainer.encoders.chunks import tokens_in_chunks
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.pooling import Pooler
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.transformer.encoder import Encoder
from trainer.encoders.usage import TokenHead, Usage
from trainer.io.analysis import Columns
from trainer.io.batches import Features
from trainer.io.packing import Packed
from trainer.layers.core import Dense, Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Options
from trainer.tasks.bert import BertTask
from trainer.tasks.spans.reading import Reading

HEAD = ("head/kernel", "head/bias")


class TokenNetwork(Part):
    """The network of `ForTokenClassification` and of `ForQuestionAnswering` in `transformers`."""

    def __init__(self, config: EncoderConfig, outputs: int, dropout: float) -> None:
        super().__init__()
        self.outputs, self.dropout = outputs, dropout
        self.encoder = Encoder(config)
        self.pooler = Pooler(config) if config.heads.pooler_reads_tokens else None
        self.head = Dense(config.hidden_size, outputs, config.initializer_range)

    def call(self, packed: Packed, *, noise: Noise) -> tf.Tensor:  # [tokens, outputs], float32
        states = self.encoder(packed, noise=noise)
        if self.pooler is not None:
            states = self.pooler.activated(states)
        return tf.cast(self.head(noise.dropout(states, self.dropout)), tf.float32)

    def read(self, reading: Reading) -> tf.Tensor:  # [input tokens, outputs]
        """Returns the logits of any number of windows, in bounded memory."""
        return tokens_in_chunks(lambda own: self(own, noise=Noise()), reading.inputs, self.outputs)


class SpanTask(BertTask[Options]):
    """Each window of a row is one record."""

    head: ClassVar[TokenHead]

    @abc.abstractmethod
    def adapt_head(self, kernel: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns a stored head of this task's kind in this task's form, or () if it is no use."""

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        weights = dict(stored)
        head = [weights.pop(name) for name in HEAD if name in weights]
        if len(head) == len(HEAD) and self.context.encoder.usage.token_head == self.head:
            weights.update(zip(HEAD, self.adapt_head(*head), strict=False))
        return weights

    def as_encoder(self) -> Pretrained:
        usage = Usage(max_length=self.context.model.max_length, token_head=self.head)
        return replace(super().as_encoder(), usage=usage)

    @staticmethod
    def of_windows(reading: Reading, columns: Columns, **fields: Any) -> Features:
        """Returns the records of the windows, each with the id and the weight of its row."""
        common = {name: tf.gather(columns[name], reading.rows) for name in ("id", "weight")}
        return {"input": reading.inputs, **common, **fields}
