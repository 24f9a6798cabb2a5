"""What the tasks on a BERT encoder share."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from schemas.errors import InputError
from schemas.manifests import WarmStart
from schemas.model import Pooling
from trainer.analysis import Columns
from trainer.bert import weights
from trainer.bert.pooling import EncoderWithHead
from trainer.bert.pretrained import Pretrained
from trainer.bert.usage import Usage
from trainer.layers import Part
from trainer.tasks.base import Context, Options, Task
from trainer.text import sequences
from trainer.text.packing import Sequences
from trainer.text.tokenizer import Tokenizer

HEAD_DROPOUT = 0.1


class BertTask(Task[Options]):
    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self.config = context.encoder.config.with_dropout(context.model.dropout)
        self.learning_rate = self.config.learning_rate * options.rate_factor
        problems = self.config.misfits(context.model, [role.name for role in self.inputs])
        if problems := problems + context.encoder.lacking(options.special_pieces):
            raise InputError(*problems)

    @property
    def pooling(self) -> Pooling:
        return self.context.model.pooling or self.default_pooling

    @property
    def default_pooling(self) -> Pooling:
        return "pooler"

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        with tf.init_scope():
            return Tokenizer(self.context.encoder.vocabulary)

    def sequences(self, columns: Columns, roles: Sequence[str] = ()) -> Sequences:
        """Joins the texts of `roles`, by default all text inputs, into one encoder input."""
        parts = self._tokenise(columns, roles)
        return sequences.join(self.tokenizer, parts, self.context.model.max_length)

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        limit = self.context.model.max_length
        phrase = f"were cut to {limit} tokens. Raise model.max_length to read them whole."
        return {phrase: sequences.is_cut(self._tokenise(columns, ()), limit)}

    def encoder_with_head(self, outputs: int) -> EncoderWithHead:
        model = self.context.model
        dropout = HEAD_DROPOUT if model.dropout is None else model.dropout
        return EncoderWithHead(self.config, self.pooling, outputs, dropout)

    def warm_start(self, network: Part) -> WarmStart:
        if not self.context.encoder.weight_files:
            return super().warm_start(network)
        stored = weights.read_weights(self.context.encoder.weight_files)
        return weights.warm_start(network.named_variables(), self.adapt(stored), list(stored))

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Gives those of a checkpoint's weights that suit this task, in this task's form."""
        dropped: tuple[str, ...] = () if self.pooling == "pooler" else ("pooler/",)
        # A head means nothing on another pooling than the one that it was trained on.
        if self.pooling != (self.context.encoder.usage.pooling or "pooler"):
            dropped += ("head/",)
        return {name: values for name, values in stored.items() if not name.startswith(dropped)}

    def as_encoder(self) -> Pretrained:
        pooling = "pooler" if self.pooling == "fresh" else self.pooling
        usage = Usage(pooling=pooling, max_length=self.context.model.max_length)
        labels = dict(enumerate(self.vocabularies.get("label", [])))
        config = self.context.encoder.config.model_copy(update={"id2label": labels})
        return Pretrained(config, self.context.encoder.vocabulary, [], usage)

    def _tokenise(self, columns: Columns, roles: Sequence[str]) -> list[tf.RaggedTensor]:
        names = roles or [role.name for role in self.inputs if role.kind == "text"]
        return [self.tokenizer(columns[name]).ids for name in names]
