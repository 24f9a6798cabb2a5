"""A language model: one LSTM with a projection (Jozefowicz et al., 2016)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.records import Values
from schemas.roles import Role
from schemas.tasks import LstmLmOptions
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features, one_each
from trainer.io.exported import Exported
from trainer.io.packing import Sequences, pack
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined
from trainer.metrics.language import LanguageMetrics
from trainer.tasks.base import Context, Mean, Outputs, Signature
from trainer.tasks.recurrent.base import WordTask
from trainer.tasks.recurrent.cells import Stepped, lasts, run, run_packed, through_time
from trainer.tasks.recurrent.language_network import LanguageNetwork
from trainer.tokenizers.words import END, SPECIALS, START, UNKNOWN, between, split_words


class LstmLm(WordTask[LstmLmOptions]):
    """Reads a document as `<s>` followed by its lines, each of which ends with `</s>`.

    Records are consecutive windows over the concatenated documents. `<s>` also pads the last
    window.
    """

    def __init__(self, options: LstmLmOptions, context: Context) -> None:
        super().__init__(options, context)
        self.layout = dict.fromkeys(["inputs", "targets"], Values("int64", options.unroll))
        self.carried_size = options.cells + options.embedding
        self.metrics = LanguageMetrics(list(self.directions), len(self.words))

    @classmethod
    def split(cls, options: LstmLmOptions, texts: tf.Tensor) -> tf.RaggedTensor:
        return split_words(tf.strings.regex_replace(texts, r"\s*\n\s*", " </s> "), options)

    @property
    def yardstick(self) -> dict[str, str]:
        return {"letter case": "lower" if self.options.lowercase else "kept"}

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        ids, unroll = self.ids(tf.strings.strip(columns["text"])), self.options.unroll
        has_words = ids.row_lengths() > 0
        ids = tf.ragged.boolean_mask(ids, has_words)
        inputs, targets = between(ids, START, None), between(ids, None, END)

        def windows(values: tf.Tensor) -> tf.RaggedTensor:
            filled = tf.pad(values, [[0, -tf.size(values) % unroll]], constant_values=START)
            return one_each(tf.reshape(filled, [-1, unroll]))

        documents = tf.boolean_mask(columns["id"], has_words)
        names = tf.gather(documents, inputs.value_rowids()[::unroll])
        return {
            "id": names,
            "weight": tf.ones(tf.shape(names)),
            "inputs": windows(inputs.values),
            "targets": windows(targets.values),
        }

    def count_words(self, batch: Batch) -> int:
        targets = np.asarray(batch["targets"].values)[np.asarray(batch["weight"]) > 0]
        return np.count_nonzero(targets != START)

    def network(self) -> LanguageNetwork:
        return LanguageNetwork(self.options, len(self.words))

    def forward(self, network: LanguageNetwork, batch: Batch, noise: Noise) -> Outputs:
        inputs, targets = (self._by_time(batch[name]) for name in ("inputs", "targets"))
        vectors = noise.dropout(network.words.rows(inputs), self.dropout)
        state = batch.get("carried", tf.zeros([tf.shape(inputs)[1], self.carried_size]))
        outputs, state = run(network.lstm, state, vectors, inputs == START)
        outputs = tf.reshape(noise.dropout(outputs, self.dropout), [-1, network.lstm.size])
        flat, samples = tf.reshape(targets, [-1]), self.options.samples
        if noise.is_training and 0 < samples < network.count:
            losses = network.sampled_losses(outputs, flat, noise.common(samples))
        else:
            losses = network.losses(outputs, flat)
        losses, counted = tf.reshape(losses, tf.shape(targets)), self._counted(batch)
        return {
            "losses": losses,  # [unroll, rows]
            "loss": tf.reduce_sum(losses * counted, 0),
            "words": tf.reduce_sum(counted, 0),
            "carried": state,
        }

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        return {"cross_entropy": Mean(outputs["losses"], self._counted(batch), self.options.unroll)}

    def answers(self, outputs: Outputs) -> Outputs:
        return {name: outputs[name] for name in ("loss", "words")}

    def signatures(self) -> dict[str, Signature]:
        state = Role("state", "number", served=True, shape=(self.carried_size,))
        return {
            "serving_default": Signature(self.inputs, self._judge),
            "next_word": Signature([*self.inputs, state], self._go_on),
        }

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        answers = export.answer(columns)
        sizes = np.array([len(text.strip().encode()) + 1 for text in columns["text"]])
        sums = {**answers, "loss": -answers["log_probability"], "bytes": sizes}
        merits, rows = (-answers["bits"] / sizes).tolist(), len(sizes)
        answered = [f"{-merit:.2f} bits a byte" for merit in merits]
        return Examined(
            self.metrics.observe({}, sums), merits, [None] * rows, [""] * rows, answered
        )

    def _judge(self, network: LanguageNetwork, columns: Columns) -> Outputs:
        words = self.split(self.options, tf.strings.strip(columns["text"]))
        ids = self.words.ids(words)
        packed = pack(Sequences(between(ids, START, None), between(ids, None, END)))
        outputs = run_packed(network.lstm, network.words.rows(packed.ids), packed)
        losses, rows = network.losses_in_chunks(outputs, packed.segments), tf.size(packed.firsts)
        loss = tf.math.unsorted_segment_sum(losses, packed.owners, rows)
        count = ids.row_lengths() + 1
        # An unknown word is charged for its spelling, or a smaller vocabulary would score better.
        is_spelled = (ids.values == UNKNOWN) & (words.values != SPECIALS[UNKNOWN])
        sizes = tf.where(is_spelled, tf.strings.length(words.values) + 1, 0)
        spelled = tf.math.unsorted_segment_sum(sizes, ids.value_rowids(), rows)
        return {
            "perplexity": tf.exp(loss / tf.cast(count, tf.float32)),
            "log_probability": -loss,
            "words": count,
            "bits": loss / math.log(2) + 8 * tf.cast(spelled, tf.float32),
            **self._candidates(network, tf.gather(outputs, lasts(packed))),
        }

    def _go_on(self, network: LanguageNetwork, columns: Columns) -> Outputs:
        """Continues from a given state. A state of zeros starts a new document."""
        given = columns["state"]
        ids = between(self.ids(columns["text"]), START, None).to_tensor(-1)
        ids = tf.pad(ids, [[0, 0], [0, 1]], constant_values=-1)  # a step even without any row
        is_read = tf.concat([tf.reduce_all(given == 0, 1, True), ids[:, 1:] >= 0], 1)

        def step(before: tf.Tensor, own: tf.Tensor, reads: tf.Tensor) -> Stepped:
            _, after = network.lstm.step(network.words.rows(tf.maximum(own, 0)), before)
            return after[:, :0], tf.where(reads[:, None], after, before)

        _, state = through_time(step, given, tf.transpose(ids), tf.transpose(is_read))
        return {**self._candidates(network, state[:, -network.lstm.size :]), "state": state}

    def _candidates(self, network: LanguageNetwork, outputs: tf.Tensor) -> Outputs:
        probabilities = tf.nn.softmax(network.logits(outputs))[:, END:]
        best = tf.math.top_k(probabilities, min(self.options.top_k, network.count - END))
        return {
            "candidates": tf.gather(self.words.names[END:], best.indices),
            "probabilities": best.values,
        }

    def _by_time(self, windows: Any) -> tf.Tensor:  # [unroll, rows]
        ids = tf.ensure_shape(windows.values, [None, self.options.unroll])
        return tf.transpose(tf.cast(ids, tf.int32))

    def _counted(self, batch: Batch) -> tf.Tensor:
        return tf.cast(self._by_time(batch["targets"]) != START, tf.float32) * batch["weight"]
