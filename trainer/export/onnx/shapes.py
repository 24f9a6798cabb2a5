"""The translations of operations that make, reshape, join and slice tensors."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.export.onnx.translator import Translator, rule, scalar, untranslatable

_FAR = 2**62


@rule("Shape", "Size")
def _measure(t: Translator, op: tf.Operation) -> str:
    return t.graph.cast(t.graph(op.type, *t.inputs(op)), op.outputs[0].dtype)


@rule("Reshape")
def _reshape(t: Translator, op: tf.Operation) -> str:
    return t.graph("Reshape", t.name(op.inputs[0]), t.long(op.inputs[1]), allowzero=1)


@rule("ExpandDims")
def _expand(t: Translator, op: tf.Operation) -> str:
    return t.graph("Unsqueeze", t.name(op.inputs[0]), np.reshape(t.fixed(op, 1), 1))


@rule("Squeeze")
def _squeeze(t: Translator, op: tf.Operation) -> str:
    return t.graph("Squeeze", *t.inputs(op), op.get_attr("squeeze_dims") or "")


@rule("Transpose")
def _transpose(t: Translator, op: tf.Operation) -> str:
    return t.graph("Transpose", t.name(op.inputs[0]), perm=t.fixed(op, 1))


@rule("ConcatV2")
def _concatenate(t: Translator, op: tf.Operation) -> str:
    return t.graph("Concat", *map(t.name, list(op.inputs)[:-1]), axis=t.fixed(op, -1))


@rule("Pack")
def _stack(t: Translator, op: tf.Operation) -> str:
    g, axis = t.graph, op.get_attr("axis")
    return g("Concat", *(g("Unsqueeze", own, [axis]) for own in t.inputs(op)), axis=axis)


@rule("Unpack")
def _unstack(t: Translator, op: tf.Operation) -> Sequence[str]:
    axis = op.get_attr("axis")
    return [t.graph("Gather", *t.inputs(op), place, axis=axis) for place in range(len(op.outputs))]


@rule("Tile")
def _tile(t: Translator, op: tf.Operation) -> str:
    return t.graph("Tile", t.name(op.inputs[0]), t.long(op.inputs[1]))


@rule("BroadcastTo")
def _broadcast(t: Translator, op: tf.Operation) -> str:
    return t.graph("Expand", t.name(op.inputs[0]), t.long(op.inputs[1]))


@rule("Fill")
def _fill(t: Translator, op: tf.Operation) -> str:
    return t.graph("Expand", t.name(op.inputs[1]), t.long(op.inputs[0]))


@rule("ZerosLike", "OnesLike")
def _alike(t: Translator, op: tf.Operation) -> str:
    value = scalar(op.type == "OnesLike", op.outputs[0])
    return t.graph("Expand", value, t.graph("Shape", *t.inputs(op)))


@rule("Range")
def _range(t: Translator, op: tf.Operation) -> str:
    return t.graph("Range", *t.inputs(op))


@rule("Pad", "PadV2")
def _pad(t: Translator, op: tf.Operation) -> str:
    g, (values, widths, *filler) = t.graph, op.inputs
    widths = g("Reshape", g("Transpose", t.long(widths)), [-1])
    return g("Pad", t.name(values), widths, *map(t.name, filler))


@rule("StridedSlice")
def _slice(t: Translator, op: tf.Operation) -> str:
    g, values, strides = t.graph, t.name(op.inputs[0]), t.fixed(op, 3)

    def marked(mask: str) -> np.ndarray:
        return np.array([op.get_attr(f"{mask}_mask") >> n & 1 for n in range(len(strides))], bool)

    is_new, is_dropped, is_ellipsis = marked("new_axis"), marked("shrink_axis"), marked("ellipsis")
    if min(strides) < 0 and is_dropped.any():
        raise untranslatable(op, "with both an index and a negative step")
    # Each entry's axis in the tensor that has all of the old axes and the new ones.
    skipped = op.inputs[0].shape.rank + is_new.sum() - len(strides)
    axes = np.arange(len(strides)) + skipped * (np.cumsum(is_ellipsis) > 0)
    if is_new.any():
        values = g("Unsqueeze", values, axes[is_new])
    is_whole = marked("begin") & marked("end") & (np.array(strides) == 1)
    if len(cut := np.flatnonzero(~(is_new | is_dropped | is_ellipsis | is_whole))):
        far = _FAR * np.sign(strides)
        starts, ends = (
            g("Gather", g("Where", marked(mask), open_end, t.long(given)), cut)
            for mask, open_end, given in (("begin", -far, op.inputs[1]), ("end", far, op.inputs[2]))
        )
        values = g("Slice", values, starts, ends, axes[cut], np.array(strides)[cut])
    for entry in np.flatnonzero(is_dropped)[::-1]:
        values = g("Gather", values, g("Gather", t.long(op.inputs[1]), entry), axis=axes[entry])
    return values


@rule("ReverseV2")
def _reverse(t: Translator, op: tf.Operation) -> str:
    axes = t.fixed(op, 1)
    back = [-1] * len(axes)
    return t.graph("Slice", t.name(op.inputs[0]), back, [-_FAR] * len(axes), axes, back)
