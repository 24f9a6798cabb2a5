"""Padding the tokens and fusing the activations must change no output and no gradient."""

import numpy as np
import pytest
import tensorflow as tf

from trainer.encoders.families.bert import BertConfig
from trainer.encoders.families.modernbert import ModernBertConfig
from trainer.encoders.transformer.encoder import Encoder
from trainer.io.packing import Sequences, pack
from trainer.layers.core import reading_once
from trainer.layers.fusion import fusing, padding_for
from trainer.layers.noise import Noise

SIZES = {"vocab_size": 30, "hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.mark.parametrize("first_only", [False, True])
@pytest.mark.parametrize("family", [BertConfig, ModernBertConfig])
def test_a_fused_encoder_computes_the_same(family, first_only):
    encoder = Encoder(family(num_hidden_layers=2, initializer_range=0.5, **SIZES))
    ids = tf.ragged.constant([[1, 5, 7, 2], [1, 9, 2], [1, 3, 4, 8, 6, 2]])
    packed, variables = pack(Sequences(ids, ids * 0)), list(encoder.named_variables().values())

    def computed(is_fused):
        with tf.GradientTape() as tape, fusing(is_fused), reading_once():
            noise = Noise(tf.constant([1, 2], tf.int64))
            states = encoder(packed, noise=noise, first_only=first_only)
            loss = tf.reduce_sum(tf.sin(states))
        return [states, *map(tf.convert_to_tensor, tape.gradient(loss, variables))]

    for fused, plain in zip(computed(True), computed(False), strict=True):
        np.testing.assert_allclose(fused, plain, atol=1e-4)


def test_counts_of_tokens_are_padded_little_and_to_few_sizes():
    counts = np.arange(1, 20_000, 7, np.int32)
    added = tf.vectorized_map(padding_for, tf.constant(counts)).numpy()
    assert (added < np.maximum(16, counts / 16)).all()
    assert len(set((counts + added)[(counts > 4096) & (counts <= 8192)])) == 16
