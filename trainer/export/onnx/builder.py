"""Builds ONNX graphs node by node. The graphs of one export share one file of weights."""

import collections
import hashlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from schemas.artifacts.onnx import WEIGHTS_FILE

OPSET, IR_VERSION = 20, 9
RUNTIME_DOMAIN = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
_LARGEST_INLINE = 1024
_ALIGNMENT = 64

Shape = Sequence[int | str | None] | None


class Typed(NamedTuple):
    """A graph's input or output."""

    name: str
    dtype: Any
    shape: Shape = None
    is_list: bool = False
    """Whether it is a sequence of tensors of that type."""

    def info(self) -> onnx.ValueInfoProto:
        described = self.name, element_type(self.dtype), self.shape
        if self.is_list:
            return helper.make_tensor_sequence_value_info(*described)
        return helper.make_tensor_value_info(*described)


class WeightFile:
    """Appends arrays to the file of external data. Equal arrays are written once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, 0
        self._offsets: dict[bytes, int] = {}

    def add(self, values: np.ndarray, digest: bytes, name: str) -> onnx.TensorProto:
        if digest not in self._offsets:
            gap = -self._size % _ALIGNMENT
            self._offsets[digest] = self._size + gap
            self._file.write(bytes(gap) + values.tobytes())
            self._size += gap + values.nbytes
        tensor = onnx.TensorProto(
            name=name, dims=values.shape, data_location=onnx.TensorProto.EXTERNAL
        )
        tensor.data_type = element_type(values.dtype)
        place = {"location": WEIGHTS_FILE, "offset": self._offsets[digest], "length": values.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor


class Graph:
    """A list of nodes. A value is known by its name, and anything else is a constant.

    Calling it adds a node: `graph("Add", "x", np.float32(1))` returns the name of the sum. Python's
    integers become int64, which ONNX wants for axes and shapes, and its floats become float32.
    """

    def __init__(self, weights: WeightFile, outer: "Graph | None" = None) -> None:
        self._weights, self._nodes = weights, list[onnx.NodeProto]()
        self._counts: dict[str, Iterator[int]] = (
            outer._counts if outer else collections.defaultdict(itertools.count)
        )
        self._constants: dict[bytes, onnx.TensorProto] = {}

    def __call__(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs."""
        outputs = [self.new_name(kind) for _ in range(count)]
        names = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        self._nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs

    def new_name(self, stem: str) -> str:
        return f"{stem}_{next(self._counts[stem])}"

    def constant(self, given: Any) -> str:
        values = np.asarray(given, np.float32 if type(given) is float else None)
        if values.dtype.kind in "OSU":
            values = np.asarray(given, object)
        content = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
        digest = hashlib.sha256(f"{values.dtype}{values.shape}".encode() + content).digest()
        if digest not in self._constants:
            name = self.new_name("constant")
            is_inline = values.dtype == object or values.nbytes <= _LARGEST_INLINE
            self._constants[digest] = (
                _inline(values, name) if is_inline else self._weights.add(values, digest, name)
            )
        return self._constants[digest].name

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=element_type(dtype))

    def size(self, value: str, axis: int = 0) -> str:
        """Returns the length of one axis, as an int64 scalar."""
        return self("Gather", self("Shape", value), axis)

    def inner(self) -> "Graph":
        """Returns the graph of a loop's body or of a branch, which may read this graph's values."""
        return Graph(self._weights, self)

    def as_proto(self, inputs: Sequence[Typed], outputs: Sequence[Typed]) -> onnx.GraphProto:
        given, made = ([own.info() for own in side] for side in (inputs, outputs))
        used = {name for node in self._nodes for name in _reads(node)}
        constants = [own for own in self._constants.values() if own.name in used]
        return helper.make_graph(self._nodes, self.new_name("graph"), given, made, constants)

    def as_model(self, inputs: Sequence[Typed], outputs: Mapping[str, Typed]) -> onnx.ModelProto:
        """Returns the model whose outputs have the keys of `outputs` as their names."""
        for name, own in outputs.items():
            self._nodes.append(helper.make_node("Identity", [own.name], [name]))
        named = [own._replace(name=name) for name, own in outputs.items()]
        versions = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        graph = self.as_proto(inputs, named)
        return helper.make_model(
            graph, opset_imports=versions, ir_version=IR_VERSION, producer_name="weft"
        )


def element_type(dtype: Any) -> int:
    """Returns ONNX's number for a type of NumPy or of TensorFlow."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(getattr(dtype, "as_numpy_dtype", dtype))))


def _inline(values: np.ndarray, name: str) -> onnx.TensorProto:
    if values.dtype != object:
        return numpy_helper.from_array(values, name)
    texts = [own if isinstance(own, bytes) else own.encode() for own in values.ravel()]
    return onnx.TensorProto(
        name=name, dims=values.shape, data_type=element_type(object), string_data=texts
    )


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for inner in (own for attribute in node.attribute for own in attribute.g.node):
        yield from _reads(inner)
