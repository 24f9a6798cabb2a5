"""Predicts a label for a claim, from the vectors of several pieces of evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.errors import InputError
from schemas.records import Scalar, Tokens, Values
from schemas.tasks import EvidenceOptions
from schemas.tasks.evidence import HIDDEN, LAYERS
from trainer.encoders.families import plain_config
from trainer.encoders.saliency import Explained
from trainer.io.analysis import Columns
from trainer.io.arrays import fitted, lines
from trainer.io.batches import Batch, Features, collate
from trainer.io.packing import Packed, Sequences
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Context, Outputs
from trainer.tasks.classify import Classifier
from trainer.tasks.evidence.frozen_encoder import FrozenEncoder, knows_entailment
from trainer.tasks.evidence.linear import LinearEvidenceNetwork, fit
from trainer.tasks.evidence.network import EvidenceNetwork
from trainer.tasks.evidence.saliency import EvidenceSaliency
from trainer.tasks.protocols import LinearFit


class Evidence(Classifier[EvidenceOptions]):
    """Records hold vectors, so the encoder runs once in RecordGen and never in training."""

    explained_by = EvidenceSaliency
    can_explain = True

    def __init__(self, options: EvidenceOptions, context: Context) -> None:
        super().__init__(options, context)
        limit = context.model.max_length
        self.reader = reader = FrozenEncoder(
            context.encoder,
            self.tokenizer,
            limit,
            options.reading,
            not knows_entailment(context.encoder),
        )
        self.frozen, self.has_linear_fit = reader.network, options.is_linear
        reads_pairs = reader.is_together and not options.vector_shape
        if problems := self.config.misfits(context.model, ["text_pair"] * reads_pairs):
            raise InputError(*problems)
        self.positions, self.size = options.vector_shape or (reader.positions, reader.size)
        self.layout = {
            "places": Tokens("pieces", "positions"),
            "vectors": Values("float32", self.size),
            "claim": Values("float32", reader.size),
            "label": Scalar("int64"),
        }

    def encode(self, columns: Columns) -> Features:
        ids = self.tokenizer(columns["claim"]).ids
        claims = self.reader.texts(ids)
        if self.options.vector_shape:
            return self._features(columns, claims, columns["vectors"][:, : self.options.max_pieces])
        return self._features(columns, claims, self._read(columns["evidence"], ids, claims))

    @property
    def most_tokens(self) -> int:
        pieces = 0 if self.options.vector_shape else self.options.max_pieces
        return (1 + pieces) * self.context.model.max_length

    def explained(
        self, network: Any, columns: Columns, inputs: Mapping[str, Packed], noise: Noise
    ) -> Explained:
        claim, pieces = self.reader.whole_row(inputs, noise)
        if pieces is None:
            table = columns["vectors"][:, : self.options.max_pieces]
        else:
            texts = lines(columns["evidence"])[:, : self.options.max_pieces]
            table = tf.cast(tf.strings.strip(texts) != "", tf.float32)[..., None, None] * pieces
        batch = collate(self._features(columns, claim, table))
        return self.choices(self.answers(self.forward(network, batch, Noise())))

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        most = self.options.max_pieces
        [(phrase, is_cut)] = super().caveats(columns).items()
        if self.options.vector_shape:
            has_more = tf.reduce_any(columns["vectors"][:, most:] != 0, [1, 2, 3])
        else:
            pieces = tf.strings.split(columns["evidence"], "\n")
            has_more = tf.reduce_any(pieces[:, most:] != "", 1)
            lengths = pieces.with_values(self.tokenizer(pieces.values).ids.row_lengths())
            beside = self.tokenizer(columns["claim"]).ids.row_lengths()
            longest = tf.reduce_max(lengths[:, :most], 1) + beside * int(self.reader.is_together)
            overhead = self.tokenizer.overhead(1 + self.reader.is_together)
            is_cut |= longest + overhead > self.context.model.max_length
        more = f"have over {most} pieces. Raise task.max_pieces to read them all."
        return {phrase: is_cut, more: has_more}

    def network(self) -> Any:
        options, shape = self.options, (self.options.max_pieces, self.positions, self.size)
        if options.is_linear:
            return LinearEvidenceNetwork(shape, len(self.labels), self.dropout)
        hidden, layers = options.hidden or HIDDEN, options.layers or LAYERS
        config = plain_config(hidden, layers, hidden // 32, 4 * hidden, pieces=1)
        config = config.with_dropout(self.context.model.dropout)
        return EvidenceNetwork(config, self.reader.size, shape, len(self.labels))

    def fit_linear(
        self, pooled: np.ndarray, observed: np.ndarray, weights: np.ndarray
    ) -> LinearFit:
        truth = self.scores(observed)[1]
        return fit(pooled, truth, weights * (truth @ self.class_weights), self.size)

    def warm_start(self, network: Part) -> WarmStart:
        frozen = list(self.reader.network.named_variables())
        return WarmStart(loaded=frozen, new=list(network.named_variables()))

    def as_encoder(self) -> None:  # type: ignore[override]
        return None

    def forward(self, network: Any, batch: Batch, noise: Noise) -> Outputs:
        places, claims, vectors = batch["places"], batch["claim"].values, batch["vectors"].values
        if self.options.is_linear:
            outputs = network.read(places, claims, vectors, noise)
        else:
            outputs = network(places, claims=claims, vectors=vectors, noise=noise)
        named = dict(zip(("logits", "weights", "pooled"), outputs, strict=False))
        last = tf.math.unsorted_segment_max(places.ids, places.owners, tf.size(places.firsts))
        return {**named, "pieces": tf.maximum(last, 0)}

    def answers(self, outputs: Outputs) -> Outputs:
        return {**super().answers(outputs), **{key: outputs[key] for key in ("weights", "pieces")}}

    def _features(self, columns: Columns, claims: tf.Tensor, table: tf.Tensor) -> Features:
        """Takes the claims' vectors, and their evidence as [rows, pieces, positions, size]."""
        rows, pieces = tf.shape(table)[0], tf.shape(table)[1]
        if "mask" in columns:
            table *= tf.cast(fitted(columns["mask"], pieces) != 0, tf.float32)[..., None]

        # The claim takes the first place of each row.
        width = pieces * self.positions
        table = tf.pad(tf.reshape(table, [rows, width, self.size]), [[0, 0], [1, 0], [0, 0]])
        places = tf.tile(tf.range(-1, width)[None], [rows, 1])
        is_valid = tf.reduce_any(table != 0, 2) | (places < 0)
        places = tf.ragged.boolean_mask(places, is_valid).with_row_splits_dtype(tf.int32)
        return {
            "places": Sequences(places // self.positions + 1, places % self.positions),
            "vectors": places.with_values(tf.boolean_mask(table, is_valid)),
            "claim": tf.RaggedTensor.from_row_splits(claims, tf.range(rows + 1), validate=False),
        }

    def _read(self, texts: tf.Tensor, ids: tf.RaggedTensor, claims: tf.Tensor) -> tf.Tensor:
        """Returns [rows, pieces, positions, size], with zeros for an empty line."""
        pieces = lines(texts)[:, : self.options.max_pieces]
        cells = tf.cast(tf.where(tf.strings.strip(pieces) != ""), tf.int32)
        own = self.tokenizer(tf.gather_nd(pieces, cells)).ids
        rows = cells[:, 0]
        vectors = self.reader.pieces(tf.gather(ids, rows), tf.gather(claims, rows), own)
        count, width = tf.shape(pieces)[0], tf.shape(pieces)[1]
        table = tf.math.unsorted_segment_sum(vectors, rows * width + cells[:, 1], count * width)
        return tf.reshape(table, [count, width, self.positions, self.size])
