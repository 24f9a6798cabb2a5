"""A linear classifier of a claim's vector and of the mean and the maximum of its evidence's.

A Transformer that starts from random weights learns a thousand claims by heart. This has one
optimum, and a penalty that cross-validation chooses.
"""

import numpy as np
import tensorflow as tf

from trainer.io.packing import Packed
from trainer.layers.core import Part
from trainer.layers.functions import segment_softmax
from trainer.layers.noise import Noise
from trainer.tasks import linear_probe
from trainer.tasks.protocols import LinearFit

_COMPONENTS = 400
_INVERSE_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)


class LinearEvidenceNetwork(Part):
    """Reads the same tokens as `EvidenceNetwork`. It always computes in float32."""

    def __init__(self, shape: tuple[int, int, int], labels: int, dropout: float) -> None:
        """`shape` is [pieces, positions, size] of a row's evidence."""
        super().__init__()
        (self.max_pieces, self.positions, self.size), self.dropout = shape, dropout
        width = (1 + 2 * self.positions) * self.size
        self.centre = self.add_weight((width,), "zeros", name="centre", autocast=False)
        self.scale = self.add_weight((width,), "ones", name="scale", autocast=False)
        self.head = LinearHead(width, labels)

    def read(
        self, packed: Packed, claims: tf.Tensor, vectors: tf.Tensor, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Takes [rows, size] and [tokens, size]. Returns logits, weights and the pooled vectors."""
        rows, positions = tf.size(packed.firsts), self.positions
        is_piece = (packed.ids > 0) & (packed.owners >= 0)
        groups = tf.where(is_piece, packed.owners * positions + packed.segments, -1)
        means = tf.math.unsorted_segment_mean(vectors, groups, rows * positions)
        maxima = tf.math.unsorted_segment_max(vectors, groups, rows * positions)
        maxima = tf.where(maxima > tf.float32.min, maxima, 0.0)
        # Padding rows may have no claims of their own.
        claims = tf.gather(claims, tf.minimum(tf.range(rows), tf.shape(claims)[0] - 1))
        flat = (tf.reshape(own, [rows, positions * self.size]) for own in (means, maxima))
        pooled = tf.concat([claims, *flat], 1)
        scaled = noise.dropout((pooled - self.centre.value) * self.scale.value, self.dropout)
        logits = scaled @ self.head.kernel.value + self.head.bias.value
        return logits, self._weights(packed, vectors, tf.argmax(logits, 1)), pooled

    def _weights(self, packed: Packed, vectors: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
        """Returns the softmax over a row's pieces of the answer's logit with each piece alone."""
        rows, kernel = tf.size(packed.firsts), self.head.kernel.value
        kernel = (kernel - tf.reduce_mean(kernel, 1, keepdims=True)) * self.scale.value[:, None]
        # One piece is its own mean and its own maximum.
        parts = tf.reshape(kernel[self.size :], [2, self.positions, self.size, -1])
        each = tf.einsum("ts,psl->tpl", vectors, tf.reduce_sum(parts, 0))
        own = tf.gather(each, packed.segments, batch_dims=1)
        merits = tf.gather(own, tf.gather(answers, tf.maximum(packed.owners, 0)), batch_dims=1)
        is_piece = (packed.ids > 0) & (packed.owners >= 0)
        cells = tf.where(is_piece, packed.owners * self.max_pieces + packed.ids - 1, -1)
        count = rows * self.max_pieces
        is_filled = tf.math.unsorted_segment_sum(tf.ones_like(cells), cells, count) > 0
        owners = tf.where(is_filled, tf.range(count) // self.max_pieces, -1)
        merits = tf.math.unsorted_segment_sum(merits, cells, count)
        weights = segment_softmax(merits[:, None], owners, rows)
        return tf.reshape(weights, [rows, self.max_pieces])


class LinearHead(Part):
    """Zeros that stay float32 under mixed precision."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.kernel = self.add_weight((width, labels), "zeros", name="kernel", autocast=False)
        self.bias = self.add_weight((labels,), "zeros", name="bias", autocast=False)


def fit(pooled: np.ndarray, truth: np.ndarray, weights: np.ndarray, size: int) -> LinearFit:
    """Fits a logistic regression to the leading principal components of the pooled vectors.

    Args:
        pooled: The rows' pooled vectors [rows, width].
        truth: 1 where a row has a label, and otherwise 0 [rows, labels].
        weights: Each row's weight.
        size: The length of one vector. Each is scaled to a summed variance of 1.
    """
    # Only a run that fits pays for this import.
    from sklearn.utils.extmath import randomized_svd

    centre, deviations = pooled.mean(0), np.sqrt(pooled.var(0).reshape(-1, size).sum(1))
    scale = np.repeat((deviations > 1e-3) / np.maximum(deviations, 1e-3), size)
    scaled = (pooled - centre) * scale
    axes = randomized_svd(scaled, min(_COMPONENTS, *scaled.shape), n_iter=2, random_state=0)[2].T
    features, labels, count = scaled @ axes, truth.argmax(1), truth.shape[1]
    weights = weights / max(weights.mean(), 1e-12)
    claims = np.unique(pooled[:, :8].round(3), axis=0, return_inverse=True)[1].ravel()
    folds = list(linear_probe.held_out(linear_probe.assign_folds(labels, groups=claims)))

    def probe(rows: np.ndarray | slice, penalty: float) -> linear_probe.LinearProbe:
        return linear_probe.fit(
            features[rows], labels[rows], count, inverse_penalty=penalty, weights=weights[rows]
        )

    def loss(penalty: float) -> float:
        """Returns the Brier score, which a label that a fold lacks cannot dominate."""
        total = 0.0
        for is_held in folds:
            found = probe(~is_held, penalty).probabilities(features[is_held])
            total += weights[is_held] @ np.square(found - truth[is_held]).sum(1)
        return total

    best = min(_INVERSE_PENALTIES, key=loss)
    kernel, bias = probe(slice(None), best)
    values = {"centre": centre, "scale": scale, "head/kernel": axes @ kernel, "head/bias": bias}
    return LinearFit({name: own.astype(np.float32) for name, own in values.items()}, best)
