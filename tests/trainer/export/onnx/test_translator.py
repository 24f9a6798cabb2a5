"""Translated operations against TensorFlow, at the edges where the two libraries differ."""

import io

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from schemas.errors import RunError
from trainer.export.onnx.builder import Graph, Typed, WeightFile
from trainer.export.onnx.tracing import captured
from trainer.export.onnx.translator import Translator
from trainer.io.runs import runs

NUMBERS = np.int32([3, -7, 0, 2, 2, -1, 5])


def grid(values):
    return tf.cast(values[:, None, None] * [[1, 2, 3], [-4, 0, 6]], tf.float32)


CASES = {
    "floor division": lambda n: tf.stack([n // 2, n // -3, n % 3, n % -2]),
    "ranges, some empty": lambda n: tf.stack(runs(n, tf.maximum(n, 0))),
    "ranges that run backwards": lambda n: tf.ragged.range(n, n * n - 4).row_splits,
    "open and negative slices": lambda n: tf.concat([n[:-2], n[-3:], n[::-1], n[1::2]], 0),
    "new, dropped and skipped axes": lambda n: grid(n)[None, ..., 1:, None][:, :, -1],
    "a slice by a tensor": lambda n: n[: tf.size(n) // 2],
    "padding segments": lambda n: tf.math.unsorted_segment_sum(grid(n), n, 7),
    "empty segments": lambda n: tf.math.unsorted_segment_max(grid(n)[:, 0, 0], n, 7),
    "ties": lambda n: tf.argsort(n // 3, stable=True),
    "the first maximum": lambda n: tf.argmax(grid(n) * 0, -1),
    "a negative axis": lambda n: tf.reduce_max(grid(n), -1),
    "truth": lambda n: tf.where(n > 0, tf.reduce_any(grid(n) > 9, [1, 2]), n < -1),
    "division by zero": lambda n: tf.math.divide_no_nan(1.0, grid(n)),
    "a search": lambda n: tf.raw_ops.UpperBound(sorted_inputs=[[-7, 0, 0, 2, 4]], values=n[None]),
    "a gather in each row": lambda n: tf.gather(grid(n), n % 2, batch_dims=1),
    "rows of a ragged tensor": lambda n: tf.gather(tf.ragged.range(tf.abs(n)), n % 1).values,
}


def translated(function):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec([None], tf.int32))
    translator = Translator(graph := Graph(WeightFile(io.BytesIO())), {}, captured(traced))
    translator.names[traced.inputs[0].ref()] = "numbers"
    [result] = translator.translate(traced.outputs)
    output = {"result": Typed(result, traced.outputs[0].dtype)}
    model = graph.as_model([Typed("numbers", np.int32, [None])], output)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda numbers: session.run(None, {"numbers": numbers})[0]


@pytest.mark.parametrize("name", CASES)
def test_an_operation_gives_tensorflows_result(name):
    run = translated(tf.autograph.experimental.do_not_convert(CASES[name]))
    for numbers in (NUMBERS, NUMBERS[:1], NUMBERS[:0]):
        np.testing.assert_array_equal(
            run(numbers), CASES[name](tf.constant(numbers)).numpy(), strict=True
        )


def test_an_operation_without_a_translation_is_named():
    with pytest.raises(RunError, match="cannot write TensorFlow's Unique as ONNX"):
        translated(tf.autograph.experimental.do_not_convert(lambda n: tf.unique(n).y))
