"""The saliency of a query's tokens and of a product's regions."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from trainer.encoders.saliency import Saliency, line_spans, one_text
from trainer.io.analysis import Columns
from trainer.io.packing import Sequences
from trainer.tasks.multimodal import regions
from trainer.tokenizers.tokens import Tokens


class RegionSaliency(Saliency):
    """Counts a whole region as one token, whose offsets are those of its line in `class_labels`."""

    _task: Any

    def read(self, row: Columns) -> tuple[Tokens, tf.Tensor]:
        task = self._task
        query = task.tokenizer(row["query"], task.query_length)
        count = tf.minimum(regions.counts(row)[0], task.max_regions)
        _, starts, ends = line_spans(row["class_labels"][0])
        # A request may name fewer classes than it has boxes. The others get an empty span.
        spans = (tf.concat([own, tf.fill([count], ends[-1])], 0)[:count] for own in (starts, ends))
        lengths = tf.stack([tf.size(query.ids.values), count])
        parts = [
            tf.RaggedTensor.from_row_lengths(
                tf.concat([own.values, more], 0), lengths, validate=False
            )
            for own, more in zip(query, (tf.fill([count], task.stand_in), *spans), strict=True)
        ]
        return Tokens(*parts), tf.constant(["query", "class_labels"])

    def arranged(self, ids: tf.RaggedTensor) -> Mapping[str, Sequences]:
        return {"input": self._task.joined(one_text(ids, 0), one_text(ids, 1))}
