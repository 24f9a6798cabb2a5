"""Infers the shapes of a Caffe network's blobs, which decide how its weights are laid out."""

import math
from typing import Any, NamedTuple

from trainer.checkpoint.caffe.messages import FLOOR, option

# fmt: off
_SHAPE_KEEPING = {
    "AbsVal", "BatchNorm", "BNLL", "Clip", "Dropout", "Eltwise", "ELU", "Exp", "Log", "LRN", "MVN",
    "Power", "PReLU", "ReLU", "ReLU6", "Scale", "Sigmoid", "Softmax", "Split", "Swish", "TanH",
    "Threshold",
}
# fmt: on


class Blob(NamedTuple):
    """The shape of a tensor that flows between Caffe layers, without the batch dimension."""

    pieces: tuple[tuple[int, ...], ...]
    """The shape, channels first. A concatenation of flattened blobs has one for each blob."""
    is_flat: bool = False

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.pieces))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,) if self.is_flat else self.pieces[0]


def inputs(net: Any) -> dict[str, Blob]:
    """Returns the network inputs that are declared outside any layer."""
    shapes = [shape.dim for shape in net.input_shape]
    shapes += [net.input_dim[start : start + 4] for start in range(0, len(net.input_dim), 4)]
    return _declared(net.input, shapes)


def outputs(layer: Any, blobs: dict[str, Blob]) -> dict[str, Blob]:
    """Returns a layer's output blobs by name, omitting those whose shape cannot be inferred."""
    if layer.type == "Input":
        shapes = [shape.dim for shape in layer.input_param.shape]
        return _declared(layer.top, shapes * len(layer.top) if len(shapes) == 1 else shapes)
    is_known = layer.bottom and all(name in blobs for name in layer.bottom)
    blob = _output(layer, [blobs[name] for name in layer.bottom]) if is_known else None
    return dict.fromkeys(layer.top, blob) if blob else {}


def pair(window: Any, name: str, default: int) -> tuple[int, int]:
    """Returns a setting's (height, width), whichever of Caffe's three notations it uses."""
    stem, listed = name.removesuffix("_size"), list(getattr(window, name)) or [default]
    if name == "dilation":
        return listed[0], listed[-1]
    return option(window, f"{stem}_h", listed[0]), option(window, f"{stem}_w", listed[-1])


def _declared(names: Any, shapes: list[Any]) -> dict[str, Blob]:
    pairs = zip(names, shapes, strict=False)
    return {name: Blob((tuple(shape[1:]),)) for name, shape in pairs if len(shape) > 1}


def _output(layer: Any, bottoms: list[Blob]) -> Blob | None:
    first = bottoms[0]
    if layer.type in _SHAPE_KEEPING:
        return first
    if layer.type == "Flatten":
        return first._replace(is_flat=True)
    if layer.type == "InnerProduct":
        return Blob(((layer.inner_product_param.num_output,),))
    if layer.type == "Concat" and option(layer.concat_param, "axis", 1) == 1:
        if len(first.shape) == 1:
            return Blob(tuple(piece for blob in bottoms for piece in blob.pieces), is_flat=True)
        return Blob(((sum(blob.shape[0] for blob in bottoms), *first.shape[1:]),))
    if layer.type == "Convolution" and len(first.shape) == 3:
        window = layer.convolution_param
        return Blob(((window.num_output, *_slide(window, first.shape[1:], round_up=False)),))
    if layer.type == "Pooling" and len(first.shape) == 3:
        window = layer.pooling_param
        round_up = option(window, "ceil_mode", window.round_mode != FLOOR)
        sizes = [1, 1] if window.global_pooling else _slide(window, first.shape[1:], round_up)
        return Blob(((first.shape[0], *sizes),))
    return None


def _slide(window: Any, sizes: tuple[int, ...], round_up: bool) -> list[int]:
    defaults = {"kernel_size": 1, "stride": 1, "pad": 0, "dilation": 1}
    settings = [pair(window, name, default) for name, default in defaults.items()]
    counts = []
    for size, kernel, stride, pad, dilation in zip(sizes, *settings, strict=True):
        steps = (size + 2 * pad - dilation * (kernel - 1) - 1) / max(stride, 1)
        count = (math.ceil if round_up else math.floor)(steps) + 1
        # A pooling window may not start in the padding.
        counts.append(
            count - 1 if round_up and pad and (count - 1) * stride >= size + pad else count
        )
    return counts
