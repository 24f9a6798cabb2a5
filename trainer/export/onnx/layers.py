"""Writes an encoder's dense layers, norms and activations, in float32 or in int8."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from trainer.export.onnx import int8
from trainer.export.onnx.builder import RUNTIME_DOMAIN, Graph
from trainer.export.onnx.smoothing import Factors
from trainer.layers.core import Dense, LayerNorm

_ACTIVATIONS: dict[str, tuple[Callable[[Graph, str], str], float]] = {
    "gelu": (lambda g, rows: g("Gelu", rows), -0.171),
    "gelu_new": (lambda g, rows: g("Gelu", rows, approximate="tanh"), -0.171),
    "gelu_pytorch_tanh": (lambda g, rows: g("Gelu", rows, approximate="tanh"), -0.171),
    "relu": (lambda g, rows: g("Relu", rows), 0.0),
    "silu": (lambda g, rows: g("Mul", rows, g("Sigmoid", rows)), -0.279),
}
"""Each activation, and a lower bound of its values."""


class Sum(NamedTuple):
    """A dense layer's result. Its bias is left to the next operation, which may add it free."""

    products: str
    bias: Any

    def total(self, graph: Graph) -> str:
        return self.products if self.bias is None else graph("Add", self.products, self.bias)


class Layers:
    """Adds layers to a graph. With `smoothing`, they are quantised and use fused operators."""

    def __init__(self, graph: Graph, smoothing: Factors | None) -> None:
        self._graph, self._is_int8, self._smoothing = graph, smoothing is not None, smoothing or {}
        self._quantised: dict[str, tuple[str, str, int]] = {}

    def lookup(self, table: np.ndarray, ids: str) -> str:
        g = self._graph
        return int8.lookup(g, table, ids) if self._is_int8 else g("Gather", table, ids)

    def activated(self, name: str, rows: Sum) -> tuple[str, float]:
        """Returns the activations, and a lower bound of them."""
        g, (activation, least) = self._graph, _ACTIVATIONS[name]
        if not (self._is_int8 and name.startswith("gelu")):
            return activation(g, rows.total(g)), least
        # It is within 0.0005 of the exact one, far less than the rounding that follows.
        bias = "" if rows.bias is None else rows.bias
        return g("FastGelu", rows.products, bias, domain=RUNTIME_DOMAIN), least

    def dense(self, layer: Dense, rows: str, scale: Any = 1, least: float | None = None) -> Sum:
        g, factor = self._graph, np.float32(scale)
        kernel = array(layer.kernel) * factor
        bias = None if layer.bias is None else array(layer.bias) * factor
        if not self._is_int8:
            return Sum(g("MatMul", rows, kernel), bias)
        # Layers that read the same rows have the same factors.
        factors = self._smoothing.get(id(layer))
        if rows not in self._quantised:
            smooth = rows if factors is None else g("Mul", rows, 1 / factors)
            self._quantised[rows] = int8.quantised_rows(g, smooth, least)
        kernel = kernel if factors is None else kernel * factors[:, None]
        return Sum(int8.product(g, self._quantised[rows], kernel), bias)

    def norm_of_sum(self, norm: LayerNorm | None, residual: str, added: Sum) -> str:
        g = self._graph
        if not self._is_int8 or norm is None or norm.beta is None or added.bias is None:
            return self.norm(norm, g("Add", residual, added.total(g)))
        inputs = added.products, residual, array(norm.gamma), array(norm.beta), added.bias
        return g("SkipLayerNormalization", *inputs, epsilon=norm.epsilon, domain=RUNTIME_DOMAIN)

    def norm(self, norm: LayerNorm | None, rows: str) -> str:
        if norm is None:
            return rows
        weights = [array(own) for own in (norm.gamma, norm.beta) if own is not None]
        return self._graph("LayerNormalization", rows, *weights, epsilon=norm.epsilon)


def array(variable: Any) -> np.ndarray:
    return np.asarray(variable.numpy(), np.float32)
