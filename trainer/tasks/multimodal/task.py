"""Predicts whether a query matches a product, from the query and its regions as a pair."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.records import Tokens, Values
from schemas.tasks import MultimodalOptions
from schemas.tasks.multimodal import MATCH
from trainer.encoders.pooling import EncoderWithHead
from trainer.encoders.saliency import Explained
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features, collate
from trainer.io.packing import Packed, Sequences
from trainer.layers.noise import Noise
from trainer.metrics.ranking import RankingMetrics
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.bert import BertTask
from trainer.tasks.multimodal import negatives, regions
from trainer.tasks.multimodal.network import RegionEmbedding, with_regions
from trainer.tasks.multimodal.saliency import RegionSaliency
from trainer.tokenizers import sequences, windows


class Multimodal(BertTask[MultimodalOptions]):
    """A record is a query with a list of products: the row's own, followed by its negatives."""

    measured_by = RankingMetrics
    explained_by = RegionSaliency
    can_explain = True
    # Negatives come from the rows that are built together.
    bytes_at_once = 8 << 20

    def __init__(self, options: MultimodalOptions, context: Context) -> None:
        super().__init__(options, context)
        if problems := self.config.misfits(context.model, ["text_pair"]):
            raise InputError(*problems)
        if MATCH not in self.roles:
            if not options.negatives.count:
                message = "all training rows are matches, so they need negatives. Raise the count."
                raise InputError(Problem(message, key=("task", "negatives")))
            self.roles.append(MATCH)  # the validation rows may have it all the same
        self.has_features = any(role.name == "features" for role in self.inputs)
        room = context.model.max_length - self.tokenizer.overhead(2)
        self.query_length, self.max_regions = room // 2, room - room // 2
        self.layout = {
            "input": Tokens(lengths="input_lengths"),
            "geometry": Values("float32", regions.GEOMETRY),
            "names": Values("int64", regions.NAME_TOKENS),
            **({"features": Values("float32", options.feature_size)} if self.has_features else {}),
            "label": Values("float32"),
            "document_key": Values("int64"),
        }

    def encode(self, columns: Columns) -> Features:
        rows = tf.range(tf.size(columns["query"]) + 1)
        return self._lists(
            columns, tf.RaggedTensor.from_row_splits(rows[:-1], rows, validate=False)
        )

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        labels, keys = columns["label"], regions.product_keys(columns)
        queries = self.tokenizer(columns["query"]).ids
        lists = negatives.draw(queries, keys, labels > 0, self.options.negatives, seed)
        is_own = tf.cast(lists.values == lists.value_rowids(), tf.float32)
        return {
            **self._lists(columns, lists),
            "label": lists.with_values(is_own * tf.gather(labels, lists.values)),
            "document_key": tf.gather(keys, lists),
        }

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        is_cut = self.tokenizer(columns["query"]).ids.row_lengths() > self.query_length
        is_cut |= regions.counts(columns) > self.max_regions
        limits = f"{self.query_length} query tokens or {self.max_regions} regions"
        found = {f"were cut to {limits}. Raise model.max_length to read them whole.": is_cut}
        if not self.options.class_names:
            phrase = "give their classes as numbers. With task.class_names, the names are read."
            found[phrase] = tf.strings.regex_full_match(columns["class_labels"], r"\d+(\n\d+)*")
        return found

    def network(self) -> EncoderWithHead:
        network = self.encoder_with_head(1)
        network.regions = RegionEmbedding(
            self.config, self.has_features * self.options.feature_size
        )
        return network

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        vectors = network.regions.embed(batch, network.encoder.embeddings.words.value)
        packed, inserted = with_regions(batch["input"], self.stand_in, vectors)
        return {"score": network(packed, noise=noise, inserted=inserted)[:, 0]}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        labels, rows = batch["label"]
        values = tf.nn.softplus((1 - 2 * labels) * outputs["score"])
        return {"match": Mean(values, tf.gather(tf.pad(batch["weight"], [[1, 0]]), rows + 1))}

    def explained(
        self, network: Any, columns: Columns, inputs: Mapping[str, Packed], noise: Noise
    ) -> Explained:
        batch = {**collate(self._regions(columns)), **inputs}
        return self.choices(self.forward(network, batch, noise))

    def joined(self, queries: tf.RaggedTensor, stand_ins: tf.RaggedTensor) -> Sequences:
        """Returns the encoder's inputs, from each query's ids and an id for each region."""
        parts = [windows.heads(queries, self.query_length), stand_ins]
        limit = self.context.model.max_length
        return sequences.join(self.tokenizer, parts, limit, number_parts=True)

    @property
    def stand_in(self) -> int:
        """The id of the token whose embedding a region replaces."""
        return self.tokenizer.unknown_id

    def _regions(self, columns: Columns) -> dict[str, tf.RaggedTensor]:
        return regions.regions(columns, self.tokenizer, self.options.class_names, self.max_regions)

    def _lists(self, columns: Columns, lists: tf.RaggedTensor) -> Features:
        """Returns the features of `lists`, which names the rows of each query's products."""
        found = {name: tf.gather(own, lists.values) for name, own in self._regions(columns).items()}
        places = found["names"].with_row_splits_dtype(tf.int32)
        inputs = self.joined(
            tf.gather(self.tokenizer(columns["query"]).ids, lists.value_rowids()),
            places.with_values(tf.fill(tf.shape(places.values)[:1], self.stand_in)),
        )
        splits = tf.gather(places.row_splits, lists.row_splits)
        return {
            "input": Sequences(*map(lists.with_values, inputs)),
            **{
                name: tf.RaggedTensor.from_row_splits(part.values, splits, validate=False)
                for name, part in found.items()
            },
        }
