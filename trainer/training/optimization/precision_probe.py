"""Measures whether a CPU trains an encoder faster in bfloat16 than in float32.

A CPU's flags cannot tell: with the same bfloat16 instructions, one make gains and another loses,
because the work between the matrix products and the preparation of each new shape differ.
"""

import contextlib
import hashlib
import json
import os
import pathlib
import statistics
import time
from collections.abc import Callable

import joblib
import numpy as np
import tensorflow as tf

from trainer.encoders.bert.attention import Attention
from trainer.encoders.bert.config import BertConfig
from trainer.encoders.bert.encoder import Block
from trainer.io.packing import Packed, Sequences, pack
from trainer.layers.core import computing_in
from trainer.layers.noise import Noise

CLEAR_GAIN = 1.15
"""How many times as fast bfloat16 must be. Below that, the more exact float32 is kept."""
_PRECISIONS = ("float32", "bfloat16")
_ROUNDS = 5
_ROWS, _LENGTH = 16, 16

Work = Callable[[int], object]
"""Does one round of work. The number of the round changes the shapes."""


def fastest_precision(config: BertConfig) -> str:
    """Returns "bfloat16" if it is clearly faster here for this encoder, and else "float32".

    The answer is remembered for the machine, so that a repeated run makes the same choice.
    """
    path = _memory(config)
    with contextlib.suppress(OSError):
        if (remembered := path.read_text()) in _PRECISIONS:
            return remembered
    # Emulated bfloat16 is so slow that one product settles it, without tracing a layer.
    is_faster = gain(_product, config) > 1 and gain(_layer, config) >= CLEAR_GAIN
    with contextlib.suppress(OSError):  # A pod's home folder may be read-only.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_PRECISIONS[is_faster])
    return _PRECISIONS[is_faster]


def gain(prepare: Callable[[BertConfig, str], Work], config: BertConfig) -> float:
    """Returns how many times as fast the work is in bfloat16: the median of alternating rounds."""
    works = [prepare(config, precision) for precision in _PRECISIONS]
    seconds = [[_timed(work, number) for work in works] for number in range(1 + _ROUNDS)]
    return statistics.median(full / half for full, half in seconds[1:])


def _timed(work: Work, number: int) -> float:
    started = time.perf_counter()
    work(number)
    return time.perf_counter() - started


def _product(config: BertConfig, precision: str) -> Work:
    tokens = tf.ones([_ROWS * _LENGTH, config.hidden_size], precision)
    kernel = tf.ones([config.hidden_size, config.hidden_size], precision)
    return lambda _: tf.matmul(tokens, kernel)


def _layer(config: BertConfig, precision: str) -> Work:
    """Returns a layer's forward and backward pass. As in training, each batch has a new size."""
    with computing_in(precision):
        block = Block(config)
    variables = list(block.named_variables().values())
    batches = [_batch(number) for number in range(1 + _ROUNDS)]
    shapes = tf.nest.map_structure(lambda t: tf.TensorSpec([None] * t.ndim, t.dtype), batches[0])

    @tf.function(input_signature=[shapes], autograph=False)
    def gradients(packed: Packed) -> list[tf.Tensor]:
        noise, rate = Noise(tf.zeros([2], tf.int64)), config.attention_probs_dropout_prob
        states = tf.random.stateless_normal([tf.size(packed.ids), config.hidden_size], [0, 0])
        states = tf.cast(states, precision)
        with tf.GradientTape() as tape:
            tape.watch(states)
            attention = Attention(packed, config.num_attention_heads, rate, noise)
            outputs = block(states, attention=attention, noise=noise, firsts=None)
            loss = tf.reduce_sum(tf.cast(outputs * states, tf.float32))
        return tape.gradient(loss, [states, *variables])

    # The layers of an encoder share the cost of preparing a new shape.
    repeats = min(config.num_hidden_layers, 3)
    return lambda number: [gradients(batches[number]) for _ in range(repeats)]


def _batch(number: int) -> Packed:
    lengths = np.full(_ROWS, _LENGTH, np.int32)
    lengths[0] += number
    ids = tf.RaggedTensor.from_row_lengths(np.zeros(lengths.sum(), np.int32), lengths)
    return pack(Sequences(ids, ids))


def _memory(config: BertConfig) -> pathlib.Path:
    """Returns the file for this make of CPU, its threads, TensorFlow and the encoder's shapes."""
    lines = pathlib.Path("/proc/cpuinfo").read_text().splitlines()
    make = sorted({line for line in lines if line.startswith(("model", "flags"))})
    threads = joblib.cpu_count(), tf.config.threading.get_intra_op_parallelism_threads()
    library = tf.__version__, os.environ.get("TF_ENABLE_ONEDNN_OPTS")
    shapes = config.hidden_size, config.intermediate_size, config.num_attention_heads
    key = hashlib.sha256(json.dumps([make, threads, library, shapes]).encode()).hexdigest()[:24]
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return pathlib.Path(caches, "weft", "precision", key)
