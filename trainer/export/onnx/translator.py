"""Translates a traced TensorFlow graph to ONNX, one operation at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from schemas.errors import RunError
from trainer.export.onnx.builder import Graph

Rule = Callable[["Translator", tf.Operation], str | Sequence[str]]
"""Adds the nodes that compute an operation, and returns the names of its outputs."""
RULES: dict[str, Rule] = {}


class Hole(NamedTuple):
    """What computes a placeholder: `write` gets the translator and the names of `inputs`."""

    inputs: Sequence[tf.Tensor]
    write: Callable[..., str]


def rule(*kinds: str) -> Callable[[Rule], Rule]:
    """Registers the translation of some kinds of TensorFlow operation."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


class Translator:
    """Translates what some tensors depend on, and nothing else.

    Args:
        graph: The ONNX graph to add to.
        holes: What computes each placeholder, by its `ref()`.
        known: The tensors whose values are known, such as captured variables, by their `ref()`.
    """

    def __init__(self, graph: Graph, holes: Mapping[Any, Hole], known: Mapping[Any, Any]) -> None:
        self.graph, self.holes, self.known = graph, holes, dict(known)
        self.names: dict[Any, str] = {}

    def translate(self, tensors: Iterable[tf.Tensor]) -> list[str]:
        """Returns the names of the tensors' values.

        Raises:
            RunError: If they depend on an operation without a rule.
        """
        tensors = list(tensors)
        # A stack of its own, since a graph can be deeper than Python's.
        waiting = tensors[::-1]
        while waiting:
            tensor = waiting.pop()
            if self._is_ready(tensor):
                continue
            hole = self.holes.get(tensor.ref())
            inputs = hole.inputs if hole else tensor.op.inputs
            if lacking := [own for own in inputs if not self._is_ready(own)]:
                waiting += [tensor, *lacking[::-1]]
            elif hole:
                self.names[tensor.ref()] = hole.write(self, *map(self.name, inputs))
            else:
                self._apply_rule(tensor.op)
        return list(map(self.name, tensors))

    def within(self, body: Graph, given: Mapping[Any, str], result: tf.Tensor) -> str:
        """Translates into a loop's body a tensor that depends only on constants and on `given`."""
        inner = Translator(body, {}, self.known)
        inner.names.update(given)
        return inner.translate([result])[0]

    def name(self, tensor: tf.Tensor) -> str:
        """Returns the name of a tensor that is translated or constant."""
        if tensor.ref() not in self.names:
            self.names[tensor.ref()] = self.graph.constant(self.static(tensor))
        return self.names[tensor.ref()]

    def inputs(self, op: tf.Operation) -> list[str]:
        return list(map(self.name, op.inputs))

    def long(self, tensor: tf.Tensor) -> str:
        """Returns the name of an integer tensor in int64, which ONNX wants for shapes."""
        if (values := self.static(tensor)) is not None:
            return self.graph.constant(np.asarray(values, np.int64))
        name = self.name(tensor)
        return name if tensor.dtype == tf.int64 else self.graph.cast(name, np.int64)

    def static(self, tensor: tf.Tensor) -> Any:
        """Returns the tensor's value if no input changes it, and otherwise None."""
        if tensor.ref() not in self.known:
            is_foldable = tensor.op.type != "Placeholder"
            self.known[tensor.ref()] = tf.get_static_value(tensor) if is_foldable else None
        return self.known[tensor.ref()]

    def fixed(self, op: tf.Operation, index: int) -> Any:
        """Returns the value of an input that ONNX needs as an attribute, in built-in types."""
        if (values := self.static(op.inputs[index])) is None:
            raise untranslatable(op, f"whose input {index} is not constant")
        return np.asarray(values).tolist()

    def _is_ready(self, tensor: tf.Tensor) -> bool:
        return tensor.ref() in self.names or self.static(tensor) is not None

    def _apply_rule(self, op: tf.Operation) -> None:
        if op.type not in RULES:
            raise untranslatable(op)
        names = RULES[op.type](self, op)
        for tensor, name in zip(
            op.outputs, [names] if isinstance(names, str) else names, strict=False
        ):
            self.names[tensor.ref()] = name


def untranslatable(op: tf.Operation, form: str = "") -> RunError:
    described = f"{op.type} {form}".strip()
    return RunError(f"Weft cannot write TensorFlow's {described} as ONNX. Remove export.onnx.")


def scalar(value: Any, like: tf.Tensor) -> np.ndarray:
    """Returns a constant of a tensor's type."""
    return np.array(value, like.dtype.as_numpy_dtype)
