"""Finds the channels whose large activations would leave few bits for all the others.

RoBERTa has a few such channels, and they are the same for any text. As in SmoothQuant (Xiao et al.,
2023), they are scaled down before rounding, and their weights up.
"""

import inspect

import numpy as np
import tensorflow as tf

from trainer.encoders.transformer.encoder import Encoder
from trainer.io.packing import Packed
from trainer.io.stand_ins import standing_in
from trainer.layers.core import Dense
from trainer.layers.noise import Noise

_LEAST_GAIN = 2.5
"""The scaling costs a pass over the activations, so it must narrow their range by this factor."""

Factors = dict[int, np.ndarray]
"""By the `id` of a dense layer, what to divide its inputs by."""


def smoothing_factors(encoder: Encoder, sample: Packed) -> Factors:
    """Runs the encoder on a sample, and returns factors for the layers that gain from them."""
    factors: Factors = {}

    def observed(layer: Dense, rows: tf.Tensor) -> tf.Tensor:
        sizes = np.abs(rows.numpy())  # [tokens, channels]
        usual = sizes.mean(0)
        own = np.sqrt(np.maximum(usual / max(usual.mean(), 1e-20), 1))
        if np.median(sizes.max(1)) > _LEAST_GAIN * np.median((sizes / own).max(1)):
            factors[id(layer)] = own.astype(np.float32)
        return inspect.unwrap(Dense.call)(layer, rows)

    with standing_in({Dense.call: observed}):
        encoder(sample, noise=Noise())
    return factors
