"""The translations of elementwise operations, reductions and matrix products."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import tensorflow as tf

from trainer.export.onnx.builder import Graph
from trainer.export.onnx.translator import Translator, rule, scalar, untranslatable

_RENAMED = {
    **{own: own for own in ("Abs", "Equal", "Erf", "Exp", "Greater", "Less", "Log", "Mul", "Neg")},
    **{own: own for own in ("Relu", "Sigmoid", "Softmax", "LogSoftmax", "Sqrt", "Sub", "Tanh")},
    "BiasAdd": "Add",
    "FloorMod": "Mod",
    "GreaterEqual": "GreaterOrEqual",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "Maximum": "Max",
    "Minimum": "Min",
    "Pow": "Pow",
    "RealDiv": "Div",
}
_REDUCTIONS = {
    **{own: f"Reduce{own}" for own in ("Max", "Mean", "Min", "Prod", "Sum")},
    "All": "ReduceMin",
    "Any": "ReduceMax",
}


@rule(*_RENAMED)
def _renamed(t: Translator, op: tf.Operation) -> str:
    return t.graph(_RENAMED[op.type], *t.inputs(op))


@rule("Identity", "IdentityN", "EnsureShape", "StopGradient", "ReadVariableOp")
def _unchanged(t: Translator, op: tf.Operation) -> Sequence[str]:
    return t.inputs(op)


@rule("Cast")
def _cast(t: Translator, op: tf.Operation) -> str:
    return t.graph.cast(t.name(op.inputs[0]), op.outputs[0].dtype)


@rule("Add", "AddV2", "AddN")
def _add(t: Translator, op: tf.Operation) -> str:
    kind = "StringConcat" if op.outputs[0].dtype == tf.string else "Add"
    return reduce(lambda first, second: t.graph(kind, first, second), t.inputs(op))


@rule("NotEqual")
def _not_equal(t: Translator, op: tf.Operation) -> str:
    return t.graph("Not", t.graph("Equal", *t.inputs(op)))


@rule("Square")
def _square(t: Translator, op: tf.Operation) -> str:
    return t.graph("Mul", *t.inputs(op) * 2)


@rule("Rsqrt")
def _inverse_root(t: Translator, op: tf.Operation) -> str:
    return t.graph("Reciprocal", t.graph("Sqrt", *t.inputs(op)))


@rule("FloorDiv")
def _floor_divide(t: Translator, op: tf.Operation) -> str:
    # ONNX's division rounds towards zero.
    g, (first, second) = t.graph, t.inputs(op)
    return g("Div", g("Sub", first, g("Mod", first, second)), second)


@rule("RightShift")
def _right_shift(t: Translator, op: tf.Operation) -> str:
    g, values, divisor = t.graph, t.name(op.inputs[0]), scalar(1 << t.fixed(op, 1), op.inputs[0])
    return g("Div", g("Sub", values, g("Mod", values, divisor)), divisor)


@rule("DivNoNan")
def _divide_or_zero(t: Translator, op: tf.Operation) -> str:
    g, (first, second), zero = t.graph, t.inputs(op), scalar(0, op.outputs[0])
    return g("Where", g("Equal", second, zero), zero, g("Div", first, second))


@rule("SelectV2")
def _select(t: Translator, op: tf.Operation) -> str:
    g, (mask, first, second) = t.graph, t.inputs(op)
    if op.outputs[0].dtype == tf.bool:
        return g("Or", g("And", mask, first), g("And", g("Not", mask), second))
    return g("Where", mask, first, second)


@rule(*_REDUCTIONS)
def _reduce(t: Translator, op: tf.Operation) -> str:
    g, values, is_bool = t.graph, t.name(op.inputs[0]), op.inputs[0].dtype == tf.bool
    # ONNX Runtime passes over a negative axis if the tensor is empty.
    axes = np.array(t.fixed(op, 1), np.int64).reshape(-1) % max(op.inputs[0].shape.rank, 1)
    values = g.cast(values, np.int32) if is_bool else values
    keeps = int(op.get_attr("keep_dims"))
    reduced = g(_REDUCTIONS[op.type], values, axes, keepdims=keeps, noop_with_empty_axes=1)
    return g("Greater", reduced, np.int32(0)) if is_bool else reduced


@rule("ArgMax")
def _highest(t: Translator, op: tf.Operation) -> str:
    axis = t.fixed(op, 1) % op.inputs[0].shape.rank
    found = t.graph("ArgMax", t.name(op.inputs[0]), axis=axis, keepdims=0)
    return t.graph.cast(found, op.outputs[0].dtype)


@rule("Cumsum")
def _running_sum(t: Translator, op: tf.Operation) -> str:
    flags = {name: int(op.get_attr(name)) for name in ("exclusive", "reverse")}
    return t.graph("CumSum", *t.inputs(op), **flags)


@rule("TopKV2")
def _top(t: Translator, op: tf.Operation) -> Sequence[str]:
    g = t.graph
    values, places = g.several(
        2, "TopK", t.name(op.inputs[0]), g("Reshape", t.long(op.inputs[1]), [1])
    )
    return values, g.cast(places, op.outputs[1].dtype)


@rule("MatMul", "BatchMatMulV2")
def _product(t: Translator, op: tf.Operation) -> str:
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")

    def factor(tensor: tf.Tensor, flag: str) -> str:
        rank, name = tensor.shape.rank, t.name(tensor)
        order = [*range(rank - 2), rank - 1, rank - 2]
        return t.graph("Transpose", name, perm=order) if op.get_attr(flag) else name

    return t.graph("MatMul", *map(factor, op.inputs, flags))


@rule("ReduceJoin")
def _join(t: Translator, op: tf.Operation) -> str:
    shape = op.inputs[0].shape
    is_plain = not op.get_attr("separator") and not op.get_attr("keep_dims")
    if not (is_plain and shape.rank == 2 and t.fixed(op, 1) == 1 and shape[1]):
        raise untranslatable(op, "of anything but a fixed number of columns")
    return t.graph("Squeeze", _joined(t.graph, t.name(op.inputs[0]), shape[1]), [1])


def _joined(g: Graph, table: str, columns: int) -> str:
    """Joins neighbouring columns until one is left."""
    if columns == 1:
        return table
    evens, odds = (g("Slice", table, [first], [columns - 1 + first], [1], [2]) for first in (0, 1))
    table, rest = g("StringConcat", evens, odds), table
    if columns % 2:
        table = g("Concat", table, g("Slice", rest, [columns - 1], [columns], [1]), axis=1)
    return _joined(g, table, -(-columns // 2))
