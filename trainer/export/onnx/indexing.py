"""The translations of gathers, scatters, segment reductions and ragged ranges."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.export.onnx.builder import Graph
from trainer.export.onnx.translator import Translator, rule, scalar, untranslatable

_FAR = 2**62


@rule("GatherV2", "ResourceGather")
def _gather(t: Translator, op: tf.Operation) -> str:
    g, (table, places) = t.graph, op.inputs[:2]
    batch, axis = op.get_attr("batch_dims"), t.fixed(op, 2) if op.type == "GatherV2" else 0
    if not batch:
        return g("Gather", t.name(table), t.name(places), axis=axis)
    if axis != batch:
        raise untranslatable(op, "along an axis that does not follow the batch's")
    if table.shape.rank == places.shape.rank == axis + 1:
        return g("GatherElements", t.name(table), t.name(places), axis=axis)
    return g("GatherND", t.name(table), g("Unsqueeze", t.long(places), [-1]), batch_dims=batch)


@rule("GatherNd")
def _gather_cells(t: Translator, op: tf.Operation) -> str:
    return t.graph("GatherND", t.name(op.inputs[0]), t.long(op.inputs[1]))


@rule("Where")
def _true_cells(t: Translator, op: tf.Operation) -> str:
    return t.graph("Transpose", t.graph("NonZero", *t.inputs(op)))


@rule("TensorScatterUpdate")
def _update(t: Translator, op: tf.Operation) -> str:
    table, places, values = op.inputs
    return t.graph("ScatterND", t.name(table), t.long(places), t.name(values))


@rule("UnsortedSegmentSum", "UnsortedSegmentMax", "UnsortedSegmentMin")
def _reduce_segments(t: Translator, op: tf.Operation) -> str:
    g, (values, owners, count) = t.graph, op.inputs
    if owners.shape.rank != 1:
        raise untranslatable(op, "with ids of several axes")
    reduction, empty = {
        "UnsortedSegmentSum": ("add", 0),
        "UnsortedSegmentMax": ("max", values.dtype.min),
        "UnsortedSegmentMin": ("min", values.dtype.max),
    }[op.type]
    shape, rows = g("Shape", t.name(values)), g("Reshape", t.long(count), [1])
    # One more row takes the values of the segment -1, which is padding.
    sizes = g("Concat", g("Add", rows, 1), g("Slice", shape, [1], [_FAR]), axis=0)
    places = g("Reshape", t.long(owners), [-1, *[1] * (values.shape.rank - 1)])
    # Unlike ScatterND, it uses one thread, so that equal indices do not race.
    table = g(
        "ScatterElements",
        g("Expand", scalar(empty, values), sizes),
        g("Expand", g("Max", places, -1), shape),
        t.name(values),
        reduction=reduction,
    )
    return g("Slice", table, [0], rows)


@rule("UpperBound")
def _search(t: Translator, op: tf.Operation) -> str:
    """Unrolls a binary search in one row of constants."""
    g, [table], wanted = t.graph, t.fixed(op, 0), op.inputs[1]
    steps = len(table).bit_length()
    padded = scalar([*table, *table[-1:] * 2**steps][: 2**steps], wanted)
    places = g("Expand", 0, g("Shape", t.name(wanted)))
    for step in (2**power for power in reversed(range(steps))):
        is_beyond = g(
            "LessOrEqual", g("Gather", padded, g("Add", places, step - 1)), t.name(wanted)
        )
        places = g("Add", places, g("Mul", g.cast(is_beyond, np.int64), step))
    return g.cast(g("Min", places, len(table)), op.outputs[0].dtype)


@rule("RaggedRange")
def _ranges(t: Translator, op: tf.Operation) -> Sequence[str]:
    g, (starts, limits, _) = t.graph, op.inputs
    if t.fixed(op, 2) != 1:
        raise untranslatable(op, "with a step")
    lengths = g("Sub", t.long(limits), t.long(starts))
    results = _runs(g, t.long(starts), g("Where", g("Less", lengths, 0), 0, lengths))
    return [g.cast(name, own.dtype) for name, own in zip(results, op.outputs, strict=True)]


@rule("RaggedGather")
def _gather_rows(t: Translator, op: tf.Operation) -> Sequence[str]:
    if len(op.inputs) != 3 or op.inputs[2].shape.rank != 1:
        raise untranslatable(op, "of several ragged axes")
    g, splits, rows = t.graph, t.long(op.inputs[0]), t.long(op.inputs[2])
    starts, limits = g("Gather", splits, rows), g("Gather", splits, g("Add", rows, 1))
    splits, places = _runs(g, starts, g("Sub", limits, starts))
    return g.cast(splits, op.outputs[0].dtype), g("Gather", t.name(op.inputs[1]), places)


def _runs(g: Graph, starts: str, lengths: str) -> tuple[str, str]:
    """Returns the row splits and the values of ranges of consecutive integers, all in int64."""
    ends = g("CumSum", lengths, 0)
    splits = g("Concat", [0], ends, axis=0)
    total = g("Gather", splits, [-1])
    ones, zeros = g("Expand", 1, g("Shape", ends)), g("Expand", 0, g("Add", total, 1))
    passed = g("CumSum", g("ScatterElements", zeros, ends, ones, reduction="add"), 0)
    shifts = g("Gather", g("Sub", g("Add", starts, lengths), ends), g("Slice", passed, [0], total))
    return splits, g("Add", g("Range", 0, g("Squeeze", total), 1), shifts)
