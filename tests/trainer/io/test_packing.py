import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from trainer.encoders.families.bert import BertConfig
from trainer.encoders.pooling import PooledEncoder
from trainer.io.packing import Sequences, pack
from trainer.layers.noise import Noise
from trainer.training.distribution.shapes import FixedShapes

CONFIG = BertConfig(
    vocab_size=50,
    hidden_size=16,
    num_hidden_layers=2,
    num_attention_heads=2,
    intermediate_size=32,
    initializer_range=0.5,
)


def of_lengths(lengths):
    rows = [[(7 * length + place) % 50 for place in range(length)] for length in lengths]
    ids = tf.ragged.constant(rows, tf.int32, ragged_rank=1)
    return Sequences(ids, ids % 2)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=12))
def test_each_token_has_one_cell_and_no_sequence_leaves_its_row(lengths):
    packed = tf.nest.map_structure(np.asarray, pack(of_lengths(lengths)))
    rows, width = packed.grid.shape

    assert len(packed.ids) == sum(lengths)
    assert packed.grid.ravel()[packed.cells].tolist() == list(range(sum(lengths)))
    assert packed.positions.tolist() == [place for length in lengths for place in range(length)]
    for owner, length in enumerate(lengths):
        assert (packed.grid_owners == owner).sum(1).max() == length
    assert (packed.grid_owners >= 0).sum() == sum(lengths)
    assert rows * width < 2 * sum(lengths) + width


def test_short_sequences_share_a_row():
    assert pack(of_lengths([3, 6, 3])).grid_owners.numpy().tolist() == [[1] * 6, [0] * 3 + [2] * 3]


@pytest.mark.parametrize("pooling", ["pooler", "cls", "mean"])
def test_a_vector_depends_on_neither_the_batch_nor_padding(pooling):
    network = PooledEncoder(CONFIG, pooling)
    alone = [network(pack(of_lengths([length])), noise=Noise())[0] for length in (2, 30, 5)]
    together = network(pack(of_lengths([2, 30, 5])), noise=Noise())
    np.testing.assert_allclose(together, alone, atol=1e-4)

    compiled = tf.function(lambda packed: network(packed, noise=Noise()), jit_compile=True)
    batches = [{"input": pack(of_lengths(lengths), 32)} for lengths in ([9, 9], [2, 30, 5])]
    for batch in batches:
        fixed = compiled(FixedShapes(batches)([batch])[0]["input"])
    np.testing.assert_allclose(fixed[:3], alone, atol=1e-4)
    assert np.isfinite(fixed).all()
    assert compiled.experimental_get_tracing_count() == 1


def test_a_batch_beyond_the_fixed_shapes_loses_no_token():
    small, large = ({"input": pack(of_lengths([9] * count), 16)} for count in (2, 11))
    [filled] = FixedShapes([small])([large])
    assert int(tf.math.count_nonzero(filled["input"].owners >= 0)) == 99
    network = PooledEncoder(CONFIG, "mean")
    vectors = [network(batch["input"], noise=Noise())[:11] for batch in (filled, large)]
    np.testing.assert_allclose(*vectors, atol=1e-4)
