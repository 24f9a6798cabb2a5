"""Translates or continues a text, with a Transformer that is split into equal shards."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.records import Tokens
from schemas.tasks import Seq2seqOptions
from trainer.io.analysis import Columns, count_categories
from trainer.io.batches import Batch, Features, collate
from trainer.io.exported import Exported
from trainer.io.packing import Sequences
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined
from trainer.metrics.language import LanguageMetrics, bleu, overlaps
from trainer.tasks.base import Context, Mean, Outputs, Signature, Task
from trainer.tasks.seq2seq.decoding import search
from trainer.tasks.seq2seq.network import Memory, Symshard
from trainer.tokenizers.pieces import END, PAD, START, Pieces, split_marked
from trainer.tokenizers.words import between

_MOST_WORDS = 500_000
"""Word pieces are learned from this many of the commonest words."""


class Seq2seq(Task[Seq2seqOptions]):
    measured_by = LanguageMetrics

    def __init__(self, options: Seq2seqOptions, context: Context) -> None:
        super().__init__(options, context)
        self.texts = [role for role in self.roles if role.is_text]
        self.limit = context.model.max_length - 1
        source = {} if options.decoder_only else {"source": Tokens("source_ids", "segment_ids")}
        self.layout = {**source, "target": Tokens("target_ids", "next_ids")}

    @classmethod
    def analyse(cls, options: Seq2seqOptions, columns: Columns) -> Columns:
        texts = tf.concat([columns[r.name][:, 0] for r in options.chosen_roles if r.is_text], 0)
        count_categories("words", split_marked(texts, options.lowercase).values, _MOST_WORDS)
        return columns

    @functools.cached_property
    def pieces(self) -> Pieces:
        if not (counts := self.context.analysis.counts("words")):
            message = "every text is empty. Check data.columns."
            raise InputError(Problem(message, key=("data", "train")))
        return Pieces(counts, self.options.vocabulary, self.options.lowercase)

    @property
    def yardstick(self) -> dict[str, str]:
        return {"letter case": "lower" if self.options.lowercase else "kept"}

    def encode(self, columns: Columns) -> Features:
        if self.options.decoder_only:
            return {}
        ids = between(self._ids(columns["source"]), None, END)
        return {"source": Sequences(ids, tf.zeros_like(ids))}

    def targets(self, columns: Columns) -> Features:
        """Returns the target, with each piece's successor stored in place of its segment id."""
        ids = self._ids(columns[self.texts[-1].name])
        return {"target": Sequences(between(ids, START, None), between(ids, None, END))}

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        lengths = [self.pieces.ids(columns[role.name]).row_lengths() for role in self.texts]
        phrase = f"were cut to {self.limit + 1} tokens. Raise model.max_length to read them whole."
        return {phrase: tf.reduce_max(lengths, 0) > self.limit}

    def network(self) -> Symshard:
        return Symshard(self.options, len(self.pieces), self.dropout)

    def forward(self, network: Symshard, batch: Batch, noise: Noise) -> Outputs:
        target = batch["target"]
        states = network.read(target, self._memory(network, batch, noise), noise)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            target.segments, network.logits(states)
        )

        def by_row(values: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(values, target.owners, tf.size(target.firsts))

        smoothing = self.options.label_smoothing * network.lead(states, target.segments)
        return {
            "smoothed": losses + smoothing,
            "loss": by_row(losses),
            "words": by_row(self.pieces.opens_word(target.segments)),
        }

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        weights = tf.gather(tf.pad(batch["weight"], [[1, 0]]), batch["target"].owners + 1)
        return {"cross_entropy": Mean(outputs["smoothed"], weights)}

    def answers(self, outputs: Outputs) -> Outputs:
        return {name: outputs[name] for name in ("loss", "words")}

    def signatures(self) -> dict[str, Signature]:
        return {
            "serving_default": Signature(
                self.inputs, functools.partial(self._decode, beam=self.options.beam)
            ),
            "greedy": Signature(self.inputs, functools.partial(self._decode, beam=1)),
            "likelihood": Signature(self.texts, self._likelihood),
        }

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        found = export.answer(columns, "likelihood")
        sums = {"loss": -found["log_probability"], "words": found["words"]}
        merits, rows = -np.log(found["perplexity"]), len(found["words"])
        expected, answered = [""] * rows, [f"perplexity {n:,.1f}" for n in found["perplexity"]]
        if not self.options.decoder_only:
            expected = columns["target"]
            answered = [text.decode() for text in export.answer(columns)["target"]]
            sums["overlaps"] = overlaps(answered, expected, self.options.lowercase)
            merits = bleu(sums["overlaps"])
        return Examined(
            self.metrics.observe({}, sums), merits.tolist(), [None] * rows, expected, answered
        )

    def _decode(self, network: Symshard, columns: Columns, beam: int) -> Outputs:
        starts = columns["text"] if self.options.decoder_only else tf.zeros_like(columns["source"])
        given = self._ids(starts)
        memory = self._memory(network, collate(self.encode(columns)), Noise())
        best, score = search(network, memory, given.to_tensor(PAD), self.limit, beam)
        # A prompt is returned as it was written, even if it has unknown characters.
        added = tf.where(tf.sequence_mask(given.row_lengths(), tf.shape(best)[1]), PAD, best)
        return {"target": self.pieces.texts(added, starts), "log_probability": score}

    def _likelihood(self, network: Symshard, columns: Columns) -> Outputs:
        batch = collate({**self.encode(columns), **self.targets(columns)})
        outputs = self.forward(network, batch, Noise())
        loss, words = outputs["loss"], outputs["words"]
        return {
            "perplexity": tf.exp(tf.minimum(loss / words, 80)),
            "log_probability": -loss,
            "words": tf.cast(words, tf.int32),
        }

    def _memory(self, network: Symshard, batch: Batch, noise: Noise) -> Memory | None:
        return network.remember(batch["source"], noise) if "source" in batch else None

    def _ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.pieces.ids(texts)[:, : self.limit]
