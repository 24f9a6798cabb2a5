"""Finds the entities in a text, by giving each word a tag (Devlin et al., 2019)."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.records import Tokens, Values
from schemas.spans import Annotation, Span, tag_names
from schemas.tasks.tag import WORDS, TagOptions
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.tag_heads import matched_head
from trainer.io.analysis import Columns, count_categories
from trainer.io.arrays import index_of
from trainer.io.batches import Batch, Features
from trainer.io.exported import Exported
from trainer.io.runs import runs
from trainer.io.substrings import substrings
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined
from trainer.metrics.entities import EntityMetrics, examine_entities
from trainer.tasks.base import Context, Mean, Outputs, Signature
from trainer.tasks.spans import decoding
from trainer.tasks.spans.base import SpanTask, TokenNetwork
from trainer.tasks.spans.reading import read
from trainer.tasks.spans.words import Words, find_words, stored_spans, stored_words
from trainer.tokenizers.graph.text import before, indices


class Tag(SpanTask[TagOptions]):
    """A word's tag is read from its first token, in the window where that has the most context.

    Training tags the words that the export will find in raw text, even if the file has split the
    text otherwise. A file's own words are what validation and the gate judge.
    """

    head = "tag"
    # For each token: 1 more than its tag or else 0, and whether validation judges it.
    layout = {"input": Tokens(), "tags": Values("int64"), "judged": Values("int64")}

    def __init__(self, options: TagOptions, context: Context) -> None:
        super().__init__(options, context)
        self.labels = self.vocabularies["label"]
        if not self.labels:
            message = "no row has an entity. Check data.columns.label."
            raise InputError(Problem(message, key=("data", "train")))
        self.tags = tag_names(self.labels)
        self.metrics = EntityMetrics(list(self.directions), self.tags)

    @classmethod
    def analyse(cls, options: TagOptions, columns: Columns) -> Columns:
        count_categories("label", stored_spans(columns["label"][:, 0]).labels)
        return columns

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        text, tokens = columns["text"], self.tokenizer(columns["text"])
        reading = read(self.tokenizer, tokens.ids, self._length, self.options.stride)
        words = find_words(text, tokens, self.options.whole_words)
        judged = find_words(text, tokens, self.options.whole_words, stored_words(columns["label"]))
        central = tf.cast(reading.is_central, tf.int32)
        fields = {
            "tags": reading.spread(words.firsts, self._tags(words, columns["label"]) + 1),
            "judged": reading.spread(judged.firsts, tf.ones_like(judged.firsts)),
        }
        fields = {name: own.with_values(own.values * central) for name, own in fields.items()}
        return self.of_windows(reading, columns, **fields)

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        text, spans = columns["text"], stored_spans(columns["label"])
        words = find_words(text, self.tokenizer(text), self.options.whole_words)
        firsts, limits = words.covering(spans)
        starts, ends = tf.pad(words.starts, [[0, 1]]), tf.pad(words.ends, [[1, 0]])
        is_wider = (tf.gather(starts, firsts) < spans.starts) | (
            tf.gather(ends, limits) > spans.ends
        )
        cuts = tf.cast(is_wider & (firsts < limits), tf.int32)
        phrase = (
            "have an entity that starts or ends inside one of the encoder's tokens, and which is "
            "learned with that whole token: {rows}. An encoder with smaller tokens could find it."
        )
        return {phrase: tf.math.unsorted_segment_sum(cuts, spans.rows, tf.size(text)) > 0}

    def network(self) -> TokenNetwork:
        return TokenNetwork(self.config, len(self.tags), self.config.token_dropout)

    def adapt_head(self, kernel: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, ...]:
        return matched_head(kernel, bias, self.config.id2label, self.tags)

    def as_encoder(self) -> Pretrained:
        encoder = super().as_encoder()
        config = encoder.config.model_copy(update={"id2label": dict(enumerate(self.tags))})
        return replace(encoder, config=config)

    def forward(self, network: TokenNetwork, batch: Batch, noise: Noise) -> Outputs:
        logits = network(batch["input"], noise=noise)  # [tokens, tags]
        return {"logits": logits, "judged": batch["judged"].values, "rows": batch["input"].owners}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        tags, rows = batch["tags"]
        truth = tf.one_hot(tags - 1, len(self.tags))
        weights = tf.gather(batch["weight"], tf.maximum(rows, 0)) * tf.cast(tags > 0, tf.float32)
        values = -tf.reduce_sum(truth * tf.nn.log_softmax(outputs["logits"]), 1)
        return {"cross_entropy": Mean(values, weights)}

    def answers(self, outputs: Outputs) -> Outputs:
        """Returns the tag of each word that validation judges."""
        words = indices(outputs["judged"] > 0)
        return {"tags": self._decode(*(tf.gather(outputs[n], words) for n in ("logits", "rows")))}

    def signatures(self) -> dict[str, Signature]:
        return {
            "serving_default": Signature(self.inputs, self._entities),
            "given_words": Signature([*self.inputs, WORDS], self._entities, is_probed=False),
        }

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        truth = list(map(Annotation.parse, columns["label"]))
        if any(own.words for own in truth):
            answers = export.answer({**columns, "words": [t.words for t in truth]}, "given_words")
        else:
            answers = export.answer(columns)
        tables = zip(
            answers["starts"].tolist(), answers["ends"].tolist(), answers["labels"], strict=True
        )
        found = [
            [
                Span(start, end, label.decode())
                for start, end, label in zip(*row, strict=True)
                if label
            ]
            for row in tables
        ]
        is_sound = np.isfinite(answers["scores"]).all(1)
        return examine_entities(columns["text"], [own.spans for own in truth], found, is_sound)

    def _entities(self, network: TokenNetwork, columns: Columns) -> Outputs:
        text, tokens = columns["text"], self.tokenizer(columns["text"])
        reading = read(self.tokenizer, tokens.ids, self._length, self.options.stride)
        words = find_words(text, tokens, self.options.whole_words, columns.get("words"))
        places = tf.gather(indices(reading.is_central), words.firsts)
        logits = tf.gather(network.read(reading), places)  # [words, tags]
        tags = decoding.best_tags(logits, words.rows, self.options.scheme)
        found = decoding.entities(logits, tags, words.rows)
        table, counts = decoding.by_row(tf.gather(words.rows, found.firsts), tf.size(text))

        def padded(values: tf.Tensor) -> tf.Tensor:  # [rows, entities]
            return tf.gather(tf.pad(values, [[0, 1]]), table)

        starts = padded(tf.gather(words.starts, found.firsts))
        ends = padded(tf.gather(words.ends, found.lasts))
        return {
            "labels": tf.gather(["", *self.labels], padded(found.labels + 1)),
            "starts": starts,
            "ends": ends,
            "texts": substrings(text, starts, ends),
            "scores": padded(found.scores),
            "entity_count": counts,
        }

    def _tags(self, words: Words, stored: tf.Tensor) -> tf.Tensor:
        """Returns each word's tag. Of two entities that share a word, the later one gets it."""
        spans = stored_spans(stored)
        firsts, limits = words.covering(spans)
        members, owners = runs(firsts, tf.maximum(limits - firsts, 0))
        entities = tf.maximum(
            tf.math.unsorted_segment_max(owners + 1, members, tf.size(words.rows)), 0
        )
        labels = tf.pad(tf.cast(index_of(self.labels, spans.labels), tf.int32) + 1, [[1, 0]])
        labels = tf.gather(labels, entities)  # 0 outside an entity
        begins = entities != before(entities, 0)
        if self.options.scheme == "iob1":
            begins &= (labels == before(labels, 0)) & (words.rows == before(words.rows, -1))
        return tf.maximum(2 * labels - tf.cast(begins, tf.int32), 0)

    @property
    def _length(self) -> int:
        return self.context.model.max_length

    @functools.cached_property
    def _decode(self) -> Any:
        inputs = [tf.TensorSpec([None, len(self.tags)]), tf.TensorSpec([None], tf.int32)]
        decode = functools.partial(decoding.best_tags, scheme=self.options.scheme)
        return tf.function(lambda logits, rows: decode(logits, rows), inputs, autograph=False)
