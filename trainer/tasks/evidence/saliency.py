"""The saliency of the tokens of a claim and of its evidence, through the frozen encoder."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from trainer.encoders.saliency import Saliency, line_spans, one_text
from trainer.io.analysis import Columns
from trainer.io.packing import Sequences
from trainer.tokenizers.tokens import Tokens


class EvidenceSaliency(Saliency):
    """Reads each line of `evidence` as a text, with offsets that count from the first line."""

    _task: Any

    def read(self, row: Columns) -> tuple[Tokens, tf.Tensor]:
        task = self._task
        if task.options.vector_shape:
            return task.tokenizer(row["claim"]), tf.constant(["claim"])
        pieces, starts, _ = line_spans(row["evidence"][0])
        # A blank piece is not read, so it has no tokens, even if the tokenizer spells white space.
        pieces = tf.where(tf.strings.strip(pieces) == "", "", pieces)[: task.options.max_pieces]
        ids, *offsets = task.tokenizer(tf.concat([row["claim"], pieces], 0))
        shifts = tf.gather(tf.pad(starts, [[1, 0]]), ids.value_rowids())
        roles = tf.concat([["claim"], tf.fill(tf.shape(pieces), "evidence")], 0)
        return Tokens(ids, *(own.with_values(own.values + shifts) for own in offsets)), roles

    def arranged(self, ids: tf.RaggedTensor) -> Mapping[str, Sequences]:
        pieces = None if self._task.options.vector_shape else ids[1:]
        return self._task.reader.inputs(one_text(ids, 0), pieces)
