"""The signatures of a `pretrain` export, which take raw texts of any length."""

from dataclasses import dataclass

import tensorflow as tf

from trainer.encoders.chunks import in_chunks
from trainer.io.packing import Packed
from trainer.layers.noise import Noise
from trainer.tasks.base import Outputs
from trainer.tasks.pretrain.masking import Masking
from trainer.tasks.pretrain.network import Pretrainer, restoration
from trainer.tokenizers import sequences, windows
from trainer.tokenizers.tokenizer import Tokenizer


@dataclass(frozen=True)
class MaskedLmSignatures:
    network: Pretrainer
    tokenizer: Tokenizer
    pieces: list[str]
    max_length: int

    def fill(self, texts: tf.Tensor, max_masks: int, top_k: int) -> Outputs:
        """Returns candidates [texts, max_masks, top_k]. A long text is read around each mask."""
        ids = self.tokenizer(self.tokenizer.with_own_masks(texts)).ids
        every = tf.ragged.range(ids.row_lengths(), row_splits_dtype=tf.int32)
        found = tf.ragged.boolean_mask(every, ids.with_values(ids.values == self.tokenizer.mask_id))
        masks = windows.heads(found, max_masks)
        rows, numbers = masks.value_rowids(), _numbers(masks)

        logits = self.network.piece_logits(self._states(ids, masks, max_masks))
        top, best = tf.math.top_k(logits[:, : len(self.pieces)], min(top_k, len(self.pieces)))

        def table(values: tf.Tensor) -> tf.Tensor:
            shape = [tf.size(texts), max_masks, values.shape[1]]
            return tf.scatter_nd(tf.stack([rows, numbers], 1), values, shape)

        return {
            "candidates": tf.gather(["", *self.pieces], table(best + 1)),
            "probabilities": table(tf.exp(top - tf.reduce_logsumexp(logits, 1, keepdims=True))),
            "logits": table(top),
            "masks": found.row_lengths(),
        }

    def follows(self, texts: tf.Tensor, seconds: tf.Tensor) -> Outputs:
        parts = [self.tokenizer(part).ids for part in (texts, seconds)]

        def logits(packed: Packed) -> tf.Tensor:
            firsts = self.network.encoder(packed, noise=Noise(), first_only=True)
            return self.network.pair_logits(firsts)

        inputs = sequences.join(self.tokenizer, parts, self.max_length)
        return {"probability": tf.nn.softmax(in_chunks(logits, inputs, 2))[:, 0]}

    def restore(self, texts: tf.Tensor) -> Outputs:
        """Masks each text in the standard way, and sums how well its pieces are restored.

        The masks depend only on the text and the vocabulary, so any two versions with the same
        vocabulary get the same test, however they were trained.
        """
        ids = self.tokenizer(texts).ids
        masked = Masking(self.tokenizer)(ids, tf.strings.to_hash_bucket_fast(texts, 2**62))
        # One more than the original's id at a chosen token, and 0 at the others.
        marks = tf.scatter_nd(
            masked.places[:, None], masked.originals.values + 1, tf.shape(ids.values)
        )
        room = self._room
        cut = windows.cut(ids.row_lengths(), room, room, 2**30)

        def sums(packed: Packed, wanted: tf.RaggedTensor) -> tf.Tensor:  # [windows, 3]
            owners = wanted.value_rowids()
            places = tf.gather(packed.firsts, owners) + self.tokenizer.leading(1) + _numbers(wanted)
            owners, places, originals = (
                tf.boolean_mask(part, wanted.values > 0)
                for part in (owners, places, wanted.values - 1)
            )
            states = tf.gather(self.network.encoder(packed, noise=Noise()), places)
            losses, right = restoration(self.network.piece_logits(states), originals)
            counted = tf.stack([losses, right, tf.ones_like(right)], 1)
            return tf.math.unsorted_segment_sum(counted, owners, wanted.nrows())

        inputs = sequences.join(self.tokenizer, [cut.pieces(masked.ids)], self.max_length)
        by_window = in_chunks(sums, inputs, 3, cut.pieces(ids.with_values(marks)))
        totals = tf.math.unsorted_segment_sum(by_window, cut.owners, tf.size(texts))
        return dict(zip(("loss", "restored", "masked"), tf.unstack(totals, axis=1), strict=True))

    @property
    def _room(self) -> int:
        return self.max_length - self.tokenizer.overhead(1)

    def _states(self, ids: tf.RaggedTensor, masks: tf.RaggedTensor, width: int) -> tf.Tensor:
        """Returns the states [masks, hidden]. A text that fits one window takes a single pass."""
        room, rows, numbers = self._room, masks.value_rowids(), _numbers(masks)
        lengths, offsets = tf.gather(ids.row_lengths(), rows), tf.gather(ids.row_starts(), rows)
        starts = offsets + tf.maximum(tf.minimum(masks.values - room // 2, lengths - room), 0)
        distinct, window = tf.unique(starts)
        count, cells = tf.size(distinct), tf.stack([window, numbers], 1)
        sizes = tf.math.unsorted_segment_max(tf.minimum(lengths, room), window, count)
        places = tf.ragged.range(distinct, distinct + sizes, row_splits_dtype=tf.int32)
        pieces = places.with_values(tf.gather(ids.values, places.values))
        inside = offsets + masks.values - starts + self.tokenizer.leading(1)
        positions = tf.scatter_nd(cells, inside, [count, width])
        hidden = self.network.encoder.config.hidden_size

        def at_masks(packed: Packed, wanted: tf.Tensor) -> tf.Tensor:
            states = self.network.encoder(packed, noise=Noise())
            return tf.reshape(
                tf.gather(states, packed.firsts[:, None] + wanted), [-1, width * hidden]
            )

        inputs = sequences.join(self.tokenizer, [pieces], self.max_length)
        states = in_chunks(at_masks, inputs, width * hidden, positions)
        return tf.gather(tf.reshape(states, [-1, hidden]), window * width + numbers)


def _numbers(rows: tf.RaggedTensor) -> tf.Tensor:
    """Returns each value's index within its row."""
    return tf.ragged.range(rows.row_lengths(), row_splits_dtype=tf.int32).values
