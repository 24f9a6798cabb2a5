"""A cross-encoder: reads the query together with each window of a document."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.tasks import RerankOptions
from trainer.encoders.chunks import in_chunks
from trainer.encoders.pooling import EncoderWithHead
from trainer.encoders.saliency import Explained
from trainer.encoders.usage import Usage
from trainer.io.analysis import Columns
from trainer.io.batches import Batch
from trainer.io.packing import Packed, Sequences
from trainer.layers.noise import Noise
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.search import losses
from trainer.tasks.search.base import SearchTask
from trainer.tasks.search.combiner import Combiner
from trainer.tasks.search.lists import Grouping, Lists
from trainer.tokenizers import sequences, windows


class Rerank(SearchTask[RerankOptions]):
    def __init__(self, options: RerankOptions, context: Context) -> None:
        super().__init__(options, context)
        if problems := self.config.misfits(context.model, ["text_pair"]):
            raise InputError(*problems)
        self.room = context.model.max_length - self.tokenizer.overhead(2)
        self.query_length = options.query_length or self.room // 2
        if not 0 < self.query_length < self.room:
            message = (
                f"leaves {self.room} tokens beside this encoder's special ones, too few for a "
                "query and a document. Raise it, or lower task.query_length."
            )
            raise InputError(Problem(message, key=("model", "max_length")))
        self.max_windows = 1 if options.combine == "first" else options.max_windows
        self.check_room(self.query_length, self.room - self.query_length)

    @property
    def saved_usage(self) -> Usage:
        """An embedding model's prefixes were not meant for a pair."""
        usage = self.context.encoder.usage
        return Usage() if usage.similarity else usage

    @property
    def cut_warning(self) -> str | None:
        return None if self.options.combine == "first" else super().cut_warning

    def windows(
        self, queries: tf.RaggedTensor, ids: tf.RaggedTensor
    ) -> tuple[Sequences, windows.Windows]:
        prefix = self.prefixes["document"]
        queries = windows.heads(self.prefixes["query"].before(queries), self.query_length)
        pieces = self.room - len(prefix.ids) - queries.row_lengths()
        cut = windows.cut(ids.row_lengths(), pieces, self.options.stride, self.max_windows)
        parts = [tf.gather(queries, cut.owners), prefix.before(cut.pieces(ids))]
        return sequences.join(self.tokenizer, parts, self.context.model.max_length), cut

    def network(self) -> EncoderWithHead:
        outputs = self.options.classes or 1
        network = self.encoder_with_head(outputs)
        if self.options.combine == "attention":
            network.combiner = Combiner(self.config, self.max_windows, outputs)
        return network

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        weights = super().adapt(stored)
        if not self.options.classes and len(weights.get("head/bias", ())) == 2:
            # Only the difference between the "relevant" and "not relevant" logits matters.
            weights |= {name: np.diff(weights[name]) for name in ("head/kernel", "head/bias")}
        return weights

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        pooled = network.pool(batch["windows"], noise)
        return self._combine(network, pooled, Grouping.of(batch), noise)

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        lists, scores = Lists.of(batch, self.options.relevant_from), outputs["score"]
        if self.options.loss == "listwise":
            return {"listwise": losses.listwise(scores, lists)}
        if self.options.loss == "pairwise":
            return {"pairwise": losses.pairwise(losses.logistic, scores, lists)}
        return {"pointwise": self._pointwise(outputs, lists)}

    def score(self, network: EncoderWithHead, columns: Columns) -> Outputs:
        tokens = self.tokens("document", columns["document"])
        inputs, cut = self.windows(self.tokens("query", columns["query"]).ids, tokens.ids)
        pooled = in_chunks(
            lambda part: network.pool(part, Noise()), inputs, self.config.hidden_size
        )
        grouping = Grouping(cut.owners, cut.numbers, tf.size(cut.counts))
        outputs = self._combine(network, pooled, grouping, Noise())
        answers = {"score": outputs["score"]}
        if self.options.classes:
            answers["probabilities"] = tf.nn.softmax(outputs["logits"])
        return {**answers, **self.passages(columns["document"], tokens, cut, outputs["windows"])}

    def explained(
        self, network: EncoderWithHead, columns: Columns, inputs: Mapping[str, Packed], noise: Noise
    ) -> Explained:
        numbers = tf.range(tf.size(inputs["windows"].firsts))
        grouping = Grouping(tf.zeros_like(numbers), numbers, 1)
        outputs = self._combine(network, network.pool(inputs["windows"], noise), grouping, noise)
        return Explained(outputs["score"], ["score"])

    def _combine(
        self, network: EncoderWithHead, pooled: tf.Tensor, grouping: Grouping, noise: Noise
    ) -> Outputs:
        of_windows = network.logits(pooled, noise)  # [windows, outputs]
        scores = self._score(of_windows)
        if self.options.combine == "mean":
            logits = grouping.mean(of_windows)
        else:
            logits = tf.gather(of_windows, grouping.best(scores))  # [documents, outputs]
        if self.options.combine == "attention":
            logits += network.combiner(pooled, windows=grouping, noise=noise)
        return {"score": self._score(logits), "logits": logits, "windows": scores}

    def _score(self, logits: tf.Tensor) -> tf.Tensor:
        if not self.options.classes:
            return logits[:, 0]
        return tf.reduce_sum(tf.nn.softmax(logits) * list(map(float, range(logits.shape[1]))), 1)

    def _pointwise(self, outputs: Outputs, lists: Lists) -> Mean:
        if classes := self.options.classes:
            truth = tf.one_hot(tf.cast(tf.nn.relu(lists.grades), tf.int32), classes)
            values = -tf.reduce_sum(truth * tf.nn.log_softmax(outputs["logits"]), 1)
        else:
            truth = tf.one_hot(tf.cast(lists.relevant, tf.int32), 2)
            values = losses.pointwise(losses.logistic, outputs["score"], lists).values
        weights = losses.class_weights(self.options.class_weights or {}, truth, lists)
        return Mean(values, lists.weights * weights)
