"""Matrix products and embedding tables with 8-bit weights.

Weights have a scale for each output column, and activations one for each token. ONNX Runtime's own
dynamic quantisation has one scale for a whole batch, so that a row's answer depends on the others.
"""

import numpy as np

from trainer.export.onnx.builder import RUNTIME_DOMAIN, Graph

_TINY = 1e-20
_LOW_ZERO = 32
"""The byte that stands for 0 in activations that are hardly ever negative."""


def quantised_kernel(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns int8 weights [inputs, outputs] and their scales [outputs].

    Without VNNI, a CPU adds the products of two neighbouring inputs in 16 bits, which saturate.
    That cannot happen if each pair of weights sums to at most 128, since 255 * 128 < 2 ** 15. This
    keeps more precision than the usual remedy, which halves the range of all weights.
    """
    even = np.pad(kernel, [[0, len(kernel) % 2], [0, 0]])
    # Rounding both weights of a pair may add 1 to their sum.
    peaks = np.maximum(np.abs(kernel).max(0), np.abs(even[::2] + even[1::2]).max(0))
    scales = np.maximum(peaks / 127, _TINY).astype(np.float32)
    return np.rint(kernel / scales).astype(np.int8), scales


def quantised_rows(graph: Graph, rows: str, least: float | None = None) -> tuple[str, str, int]:
    """Returns `rows` [tokens, size] as bytes, their scales [tokens, 1], and the byte for 0.

    `least` is a known lower bound near 0, such as GELU's. It leaves more bytes for the rest.
    """
    highest = graph("ReduceMax", rows, [1], keepdims=0)
    if least is None:
        deepest = graph("Neg", graph("ReduceMin", rows, [1], keepdims=0))
        zero, peaks = 128, graph("Max", highest, deepest, _TINY)
    else:
        zero = _LOW_ZERO
        peaks = graph("Max", highest, max(-least * (255 - zero) / zero, _TINY))
    scales = graph("Mul", peaks, 1 / (255 - zero))
    zeros = graph("Expand", np.uint8(zero), graph("Shape", scales))
    values = graph("QuantizeLinear", rows, scales, zeros, axis=0)
    return values, graph("Unsqueeze", scales, [1]), zero


def product(graph: Graph, rows: tuple[str, str, int], kernel: np.ndarray) -> str:
    """Multiplies the result of `quantised_rows` by a float kernel, which it quantises."""
    (values, scales, zero), (weights, columns) = rows, quantised_kernel(kernel)
    inputs = values, weights, 1.0, columns, np.uint8(zero)
    return graph("Mul", graph("MatMulIntegerToFloat", *inputs, domain=RUNTIME_DOMAIN), scales)


def lookup(graph: Graph, table: np.ndarray, ids: str) -> str:
    """Returns rows of an embedding table, which is stored with one scale for each row."""
    scales = np.maximum(np.abs(table).max(1, keepdims=True) / 127, _TINY).astype(np.float32)
    rows = graph("Gather", np.rint(table / scales).astype(np.int8), ids)
    return graph("Mul", graph.cast(rows, np.float32), graph("Gather", scales, ids))
