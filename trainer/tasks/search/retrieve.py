"""A dual encoder. A document's score is the highest dot product of a window with the query."""

import functools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import tensorflow as tf

from schemas import roles
from schemas.records import Tokens
from schemas.sections.model import Pooling
from schemas.tasks import RetrieveOptions
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.saliency import Explained
from trainer.encoders.weights import with_second_encoder
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features
from trainer.io.packing import Packed, Sequences
from trainer.layers.noise import Noise
from trainer.tasks.base import Context, Mean, Outputs, Signature
from trainer.tasks.search import losses
from trainer.tasks.search.base import SearchTask
from trainer.tasks.search.lists import Grouping, Lists
from trainer.tasks.search.losses import InBatchCandidates
from trainer.tasks.search.towers import (
    TowerInputs,
    Towers,
    embedding_pooling,
    embedding_similarity,
    has_query_tower,
)
from trainer.tokenizers.windows import Windows


class Retrieve(SearchTask[RetrieveOptions]):
    def __init__(self, options: RetrieveOptions, context: Context) -> None:
        super().__init__(options, context)
        self.layout = {**self.layout, "query": Tokens("query_ids", "query_segment_ids")}
        encoder, overhead = context.encoder, self.tokenizer.overhead(1)
        self.max_length = context.model.max_length
        if options.saved_length and encoder.usage.similarity and encoder.usage.max_length:
            self.max_length = min(self.max_length, encoder.usage.max_length)
        longest = self.config.most_tokens - overhead
        self.query_length = min(options.query_length or self.max_length - overhead, longest)
        self.check_room(self.query_length, self.max_length - overhead)
        self.max_windows = options.max_windows
        self.similarity = (
            options.similarity
            or embedding_similarity(encoder, ("task", "similarity"))
            or ("cosine" if options.loss == "in_batch" else "dot")
        )
        self.scale = options.scale or (20.0 if self.similarity == "cosine" else 1.0)
        self.couples_rows = options.loss == "in_batch"

    @functools.cached_property
    def reading(self) -> TowerInputs:
        limits = (self.max_length, self.query_length, self.options.stride, self.max_windows)
        prefixes = self.prefixes["query"], self.prefixes["document"]
        return TowerInputs(self.tokenizer, *limits, prefixes)

    @property
    def default_pooling(self) -> Pooling:
        return embedding_pooling(self.context.encoder, ("model", "pooling"))

    def windows(self, queries: tf.RaggedTensor, ids: tf.RaggedTensor) -> tuple[Sequences, Windows]:
        return self.reading.documents(ids)

    def encode(self, columns: Columns) -> Features:
        queries = self.reading.queries(self.tokens("query", columns["query"]).ids)
        return {**super().encode(columns), "query": queries}

    def network(self) -> Towers:
        chosen = self.options.towers
        separate = chosen == "separate" if chosen else has_query_tower(self.context.encoder)
        usage = self.context.encoder.usage
        skipped = self.reading.skipped(usage)
        return Towers(self.config, self.pooling, self.similarity, separate, usage, skipped)

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return with_second_encoder(super().adapt(stored), "query")

    def as_encoder(self) -> Pretrained:
        encoder = super().as_encoder()
        saved = self.context.encoder.usage.with_pooling(self.pooling)
        kept = {
            name: getattr(saved, name) for name in ("projections", "dimensions", "pools_prefix")
        }
        own = {"similarity": self.similarity, "max_length": self.max_length}
        usage = encoder.usage.model_copy(update=kept | own)
        return replace(encoder, usage=usage)

    def forward(self, network: Towers, batch: Batch, noise: Noise) -> Outputs:
        queries = network.queries(batch["query"], noise)  # [rows, hidden]
        vectors = network.documents(batch["windows"], noise)  # [windows, hidden]
        own_queries = tf.gather(queries, tf.maximum(batch["window_number"].rows, 0))
        scores = tf.reduce_sum(vectors * own_queries, 1)
        best = Grouping.of(batch).highest(scores)
        return {"score": best, "windows": scores, "queries": queries, "vectors": vectors}

    def shared(self, batch: Batch, outputs: Outputs) -> Outputs:
        if not self.couples_rows:
            return {}
        windows = Grouping.of(batch)
        return {
            "all_vectors": outputs["vectors"],
            "all_keys": windows.spread(batch["document_key"].values),
            "all_ordinals": tf.where(windows.owners < 0, 0, windows.numbers + 1),
        }

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        lists, name = Lists.of(batch, self.options.relevant_from), self.options.loss
        if name == "in_batch":
            own, rivals = self.scale * outputs["score"], self._rivals(outputs)
            loss = losses.in_batch(own, lists, rivals, batch["positive_key"])
        elif name in ("hinge_all", "sigmoid_all"):
            penalty = losses.hinge if name == "hinge_all" else losses.logistic
            scores = self.scale * outputs["windows"]
            loss = losses.every_window(penalty, scores, Grouping.of(batch), lists)
        else:
            # A document's score is its best window's, so `hinge` and `hinge_max` are one loss.
            form = losses.pairwise if name == "pairwise" else losses.pointwise
            loss = form(losses.hinge, self.scale * outputs["score"], lists)
        return {name: loss}

    def score(self, network: Towers, columns: Columns) -> Outputs:
        tokens = self.tokens("document", columns["document"])
        vectors, cut = self.reading.window_vectors(network, tokens.ids)
        queries = self.reading.query_vectors(network, columns["query"])
        scores = tf.reduce_sum(vectors * tf.gather(queries, cut.owners), 1)
        passages = self.passages(columns["document"], tokens, cut, scores)
        return {"score": tf.reduce_max(passages["window_scores"], 1), **passages}

    def arrange(self, ids: Mapping[str, tf.RaggedTensor]) -> Mapping[str, Sequences]:
        return {**super().arrange(ids), "query": self.reading.queries(ids["query"])}

    def explained(
        self, network: Towers, columns: Columns, inputs: Mapping[str, Packed], noise: Noise
    ) -> Explained:
        query = network.queries(inputs["query"], noise)
        scores = tf.reduce_sum(network.documents(inputs["windows"], noise) * query, 1)
        return Explained(tf.reduce_max(scores, keepdims=True), ["score"])

    def signatures(self) -> dict[str, Signature]:
        def queries(network: Towers, columns: Columns) -> Outputs:
            return {"vector": self.reading.query_vectors(network, columns["query"])}

        def documents(network: Towers, columns: Columns) -> Outputs:
            tokens = self.tokens("document", columns["document"])
            vectors, cut = self.reading.window_vectors(network, tokens.ids)
            table = cut.table(vectors, self.max_windows, 0)
            return {"vector": table[:, 0], "window_vectors": table, **self.extents(tokens, cut)}

        return {
            **super().signatures(),
            "query_vectors": Signature([roles.QUERY], queries),
            "document_vectors": Signature([roles.DOCUMENT], documents),
        }

    def _rivals(self, outputs: Outputs) -> InBatchCandidates:
        """Returns all documents of the whole batch, each at the index of its first window."""
        numbers = outputs["all_ordinals"] - 1
        owners = tf.where(numbers < 0, -1, tf.cumsum(tf.cast(numbers == 0, tf.int32)) - 1)
        windows = Grouping(owners, numbers, tf.size(numbers))
        products = tf.matmul(outputs["all_vectors"], outputs["queries"], transpose_b=True)
        scores = self.scale * tf.transpose(windows.spread(windows.highest(products)))
        return InBatchCandidates(scores, outputs["all_keys"], numbers == 0)
