"""Measures whether a CPU trains an encoder faster in bfloat16 than in float32.

A CPU's flags cannot tell: with the same bfloat16 instructions, one make gains and another loses,
because the products' speed and the work between them differ.
"""

import contextlib
import functools
import hashlib
import json
import os
import pathlib
import statistics
import time
from collections.abc import Callable

import joblib
import tensorflow as tf

from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.transformer.attention import Attention
from trainer.encoders.transformer.encoder import Block
from trainer.io.packing import Packed, Sequences, pack
from trainer.layers.core import computing_in
from trainer.layers.noise import Noise

CLEAR_GAIN = 1.15
"""How many times as fast bfloat16 must be. Below that, the more exact float32 is kept."""
_PRECISIONS = ("float32", "bfloat16")
_ROUNDS = 9
_ROWS, _LENGTH = 16, 16

Work = Callable[[], object]


def fastest_precision(config: EncoderConfig) -> str:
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


def gain(prepare: Callable[[EncoderConfig, str], Work], config: EncoderConfig) -> float:
    """Returns how many times as fast the work is in bfloat16: the median of alternating rounds."""
    works = [prepare(config, precision) for precision in _PRECISIONS]
    seconds = [list(map(_timed, works)) for _ in range(1 + _ROUNDS)]
    return statistics.median(full / half for full, half in seconds[1:])


def _timed(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _product(config: EncoderConfig, precision: str) -> Work:
    tokens = tf.ones([_ROWS * _LENGTH, config.hidden_size], precision)
    kernel = tf.ones([config.hidden_size, config.hidden_size], precision)
    return lambda: tf.matmul(tokens, kernel)


def _layer(config: EncoderConfig, precision: str) -> Work:
    """Returns a layer's forward and backward pass."""
    with computing_in(precision):
        block = Block(config)
    variables = list(block.named_variables().values())
    ids = tf.RaggedTensor.from_tensor(tf.zeros([_ROWS, _LENGTH], tf.int32))
    batch = pack(Sequences(ids, ids))

    @tf.function(autograph=False)
    def gradients(packed: Packed, states: tf.Tensor) -> list[tf.Tensor]:
        noise, rate = Noise(tf.zeros([2], tf.int64)), config.attention_probs_dropout_prob
        with tf.GradientTape() as tape:
            tape.watch(states)
            attention = Attention(packed, config.num_attention_heads, rate, noise)
            outputs = block(states, attention=attention, noise=noise, firsts=None)
            loss = tf.reduce_sum(tf.cast(outputs * states, tf.float32))
        return tape.gradient(loss, [states, *variables])

    states = tf.random.stateless_normal([_ROWS * _LENGTH, config.hidden_size], [0, 0])
    return functools.partial(gradients, batch, tf.cast(states, precision))


def _memory(config: EncoderConfig) -> pathlib.Path:
    """Returns the file for this make of CPU, its threads, TensorFlow and the encoder's shapes."""
    lines = pathlib.Path("/proc/cpuinfo").read_text().splitlines()
    make = sorted({line for line in lines if line.startswith(("model", "flags"))})
    threads = joblib.cpu_count(), tf.config.threading.get_intra_op_parallelism_threads()
    library = tf.__version__, os.environ.get("TF_ENABLE_ONEDNN_OPTS")
    shapes = config.hidden_size, config.intermediate_size, config.num_attention_heads
    key = hashlib.sha256(json.dumps([make, threads, library, shapes]).encode()).hexdigest()[:24]
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return pathlib.Path(caches, "weft", "precision", key)
