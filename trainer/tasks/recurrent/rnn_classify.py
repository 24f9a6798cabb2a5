"""Predicts one label for a text, from the last state of stacked recurrent cells."""

from collections.abc import Mapping

import tensorflow as tf

from schemas.records import Scalar, Tokens
from schemas.tasks import RnnClassifyOptions
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features
from trainer.io.packing import Sequences
from trainer.layers.core import Embedding, Linear, Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Outputs
from trainer.tasks.labelled import Labelled
from trainer.tasks.recurrent.base import WordTask
from trainer.tasks.recurrent.cells import CELLS, lasts, run_packed
from trainer.tokenizers.words import START, between


class RnnNetwork(Part):
    def __init__(self, options: RnnClassifyOptions, words: Embedding, labels: int) -> None:
        super().__init__()
        sizes = [words.size, *[options.hidden] * (options.layers - 1)]
        self.words = words
        self.cells = [CELLS[options.cell](size, options.hidden) for size in sizes]
        self.head = Linear(options.hidden, labels)


class RnnClassify(Labelled[RnnClassifyOptions], WordTask[RnnClassifyOptions]):
    layout = {"input": Tokens(), "label": Scalar("int64")}

    def encode(self, columns: Columns) -> Features:
        ids = between(self.ids(columns["text"])[:, : self.context.model.max_length], START, None)
        return {"input": Sequences(ids, tf.zeros_like(ids))}

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        return self.too_long(self.split(self.options, columns["text"]).row_lengths())

    def network(self) -> RnnNetwork:
        return RnnNetwork(self.options, self.embedding(), len(self.labels))

    def forward(self, network: RnnNetwork, batch: Batch, noise: Noise) -> Outputs:
        packed = batch["input"]
        states = network.words.rows(packed.ids)  # [tokens, size]
        for cell in network.cells:
            states = run_packed(cell, noise.dropout(states, self.dropout), packed)
        last = tf.gather(states, lasts(packed))
        return {"logits": network.head(noise.dropout(last, self.dropout))}
