"""The cells, `rnn_classify` and `spinn`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from components.readers.parses import check_parse
from schemas.tasks import RnnClassifyOptions
from tests import toy
from tests.trainer.stand_ins import ask, of_case, on_rows, started
from trainer.encoders.word_vectors import WordVectors
from trainer.io.batches import collate
from trainer.tasks.recurrent.cells import CELLS, run
from trainer.tasks.recurrent.parses import reductions
from trainer.tokenizers.words import START

TEXTS = [row["text"] for row in toy.rows(9)] + ["owl"]


def as_keras(name, cell):
    """Returns Keras's layer, and the cell's weights in its order of gates."""
    kernel, bias = cell.gates.kernel.numpy(), cell.gates.bias.numpy()
    if name == "simple":
        return keras.layers.SimpleRNN(4), kernel, bias
    if name == "gru":
        order = np.r_[4:8, :4, 8:12]
        kernel, bias = np.c_[kernel, cell.candidate.kernel], np.r_[bias + 1, cell.candidate.bias]
        return keras.layers.GRU(4, reset_after=False), kernel[:, order], bias[order]
    order, bias[4:8] = np.r_[:8, 12:16, 8:12], bias[4:8] + 1
    return keras.layers.LSTM(4), kernel[:, order], bias[order]


@pytest.mark.parametrize("name", CELLS)
def test_each_cell_computes_what_that_of_keras_does(name):
    cell, inputs = CELLS[name](3, 4), tf.random.stateless_normal([5, 2, 3], [0, 0])
    layer, kernel, bias = as_keras(name, cell)
    layer.build((2, 5, 3))
    layer.set_weights([kernel[:3], kernel[3:], bias])
    outputs, _ = run(cell, tf.zeros([2, cell.state_size]), inputs, tf.fill([5, 2], False))
    np.testing.assert_allclose(outputs[-1], layer(tf.transpose(inputs, [1, 0, 2])), atol=1e-5)


def test_rnn_classify_reads_the_last_real_state_of_each_text(tmp_path):
    task = of_case("rnn_classify", tmp_path, cell="lstm")[0]
    network, texts = started(task), [*TEXTS, ""]
    for text, logits in zip(texts, ask(task, network, text=texts)["logits"], strict=True):
        states = [tf.zeros([1, cell.state_size]) for cell in network.cells]
        for word in [START, *task.ids(tf.constant([text])).values]:
            output = network.words.rows([word])
            for depth, cell in enumerate(network.cells):
                output, states[depth] = cell.step(output, states[depth])
        np.testing.assert_allclose(logits, network.head(output)[0], atol=1e-5)


def test_word_vectors_start_the_table_and_their_words_are_known(tmp_path):
    vectors = {"Cat": [1.0, 2], "cat": [9.0, 9], "zebra": [3.0, 4]}
    WordVectors.store(str(tmp_path), {word: np.float32(own) for word, own in vectors.items()})
    task = on_rows(RnnClassifyOptions(), list(toy.rows(50)), str(tmp_path))
    rows = started(task).words.rows(task.ids(tf.constant(["CAT zebra"])).values)
    assert rows.numpy().tolist() == [[1, 2], [3, 4]]


def recursively(task, network, parse):
    """Composes one tree from its root down, with no stack of its own and no batch."""
    trees, tokens = network.trees, iter(parse.split())
    leaves = list(trees.leaf(network.words.rows([*task.ids([parse]).values, START]))[:, None])
    nothing = tf.zeros_like(leaves[0])
    tracked = tf.zeros([1, trees.tracker.state_size if trees.tracker else 1])

    def step(left, right):
        nonlocal tracked
        parent, tracked = trees.step(left, right, leaves[0], tracked)
        return parent

    def node(under, top):
        """`under` and `top` are the two nodes that were finished before, for the tracker."""
        if next(tokens) != "(":
            step(under, top)
            return leaves.pop(0)
        left = node(under, top)
        right = node(top, left)
        next(tokens)
        return step(left, right)

    return node(nothing, nothing)[0, trees.hidden :]


@pytest.mark.parametrize("tracker", [0, 4])
def test_the_batched_pass_equals_a_plain_recursive_one(tmp_path, tracker):
    task = of_case("spinn", tmp_path, tracker=tracker)[0]
    network, parses = started(task), list(map(toy.parse, TEXTS, range(10)))
    columns = {"text": tf.constant(parses[::2]), "text_pair": tf.constant(parses[1::2])}
    packed = collate(task.encode(columns))["steps"]
    assert len(packed.grid) < len(parses)
    batched = network.trees.encode(network.words.rows(packed.ids), packed)
    np.testing.assert_allclose(batched, [recursively(task, network, p) for p in parses], atol=1e-5)


def test_without_trees_or_brackets_it_composes_from_the_left(tmp_path):
    task, plain = (of_case("spinn", tmp_path, trees=trees)[0] for trees in (True, False))
    network = started(task)
    columns = {
        "text": ["( ( a red ) cat )", "a red cat", "( a ( red cat ) )"],
        "text_pair": [""] * 3,
    }
    left, bare, right = ask(task, network, **columns)["logits"]
    np.testing.assert_allclose(
        [bare, *ask(plain, network, **columns)["logits"]], [left] * 4, atol=1e-5
    )
    assert np.abs(right - left).max() > 1e-3


def is_accepted(check, text):
    try:
        check(text)
    except (ValueError, tf.errors.InvalidArgumentError):
        return False
    return True


@settings(max_examples=60)
@given(st.integers(0, 99), st.integers(0, 40), st.sampled_from(["", "(", ")", "w"]), st.booleans())
def test_the_reader_and_the_export_accept_the_same_parses(seed, place, added, replaces):
    tokens = toy.parse("a b c d e f", seed).split()
    tokens[place % 16 : place % 16 + replaces] = [added]
    text = " ".join(tokens)
    is_sound = is_accepted(check_parse, text)
    assert is_sound == is_accepted(lambda own: reductions(tf.constant([own])), text)
    # A binary tree has one word more than it has brackets of each kind.
    assert not is_sound or text.count("(") == text.count(")") == (len(text.split()) - 1) / 3
