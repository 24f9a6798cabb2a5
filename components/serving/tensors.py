"""Converts between NumPy arrays and `TensorProto`s, and checks them against a signature."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from components.serving import limits
from components.serving.errors import invalid
from schemas.errors import listing, quote
from trainer.io.serving_protos import tensor_pb2, types_pb2

Arrays = Mapping[str, np.ndarray]
"""Arrays by name. Strings are `bytes` in object arrays, as a `tf.Session` uses them."""
Shape = tuple[int | None, ...]

_TYPES = {
    types_pb2.DT_STRING: ("object", "string_val"),
    types_pb2.DT_BOOL: ("bool", "bool_val"),
    types_pb2.DT_HALF: ("float16", "half_val"),
    types_pb2.DT_FLOAT: ("float32", "float_val"),
    types_pb2.DT_DOUBLE: ("float64", "double_val"),
    types_pb2.DT_INT8: ("int8", "int_val"),
    types_pb2.DT_INT16: ("int16", "int_val"),
    types_pb2.DT_INT32: ("int32", "int_val"),
    types_pb2.DT_INT64: ("int64", "int64_val"),
    types_pb2.DT_UINT8: ("uint8", "int_val"),
    types_pb2.DT_UINT16: ("uint16", "int_val"),
    types_pb2.DT_UINT32: ("uint32", "uint32_val"),
    types_pb2.DT_UINT64: ("uint64", "uint64_val"),
}
"""For each of TensorFlow's types, NumPy's name for it and the field that holds its values."""
_MOST_AXES = 32
_PIECE = 1 << 16
"""How many values are Python objects at a time."""
_NUMBERS = {np.dtype(name): number for number, (name, _) in _TYPES.items()}


def numpy_type(info: Any) -> np.dtype:
    """Returns the type of a `TensorInfo` or a `TensorProto`."""
    if info.dtype not in _TYPES:
        raise invalid(f"Tensors of type {types_pb2.DataType.Name(info.dtype)} are not served.")
    return np.dtype(_TYPES[info.dtype][0])


def type_number(dtype: np.dtype) -> int:
    """Returns TensorFlow's `DataType` for a NumPy type."""
    if dtype not in _NUMBERS:
        raise invalid(f"Tensors of type {dtype.name} are not served.")
    return _NUMBERS[dtype]


def type_name(dtype: np.dtype) -> str:
    return "string" if dtype.kind == "O" else dtype.name


def size_in_bytes(arrays: Arrays) -> int:
    return sum(
        sum(map(len, values.flat)) if values.dtype == object else values.nbytes
        for values in arrays.values()
    )


def shape_of(info: Any) -> Shape | None:
    """Returns a `TensorInfo`'s shape, with None for any size, or None if even its rank is open."""
    if info.tensor_shape.unknown_rank:
        return None
    return tuple(None if axis.size < 0 else axis.size for axis in info.tensor_shape.dim)


def declared_shape(info: Any) -> Any:
    """Returns a `TensorInfo`'s shape as a `tf.TensorShape`."""
    import tensorflow as tf

    return tf.TensorShape(shape_of(info))


def check_names(given: Collection[str], signature: Any) -> None:
    if set(given) != set(signature.inputs):
        wanted, got = listing(sorted(signature.inputs)), listing(sorted(given)) or "none"
        raise invalid(f"The signature takes the inputs: {wanted}. The request has: {got}.")


def check_shapes(feeds: Arrays, signature: Any) -> None:
    for name, values in feeds.items():
        check_shape(name, values.shape, signature.inputs[name])


def check_shape(name: str, given: Sequence[int], info: Any) -> None:
    if (shape := shape_of(info)) is None:
        return
    sizes = zip(shape, given, strict=False)
    if len(shape) != len(given) or any(size not in (None, got) for size, got in sizes):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise invalid(f"Input {quote(name)} must have the shape [{wanted}]. It has {list(given)}.")


def from_protos(protos: Mapping[str, Any], signature: Any) -> Arrays:
    check_names(protos, signature)
    feeds = {}
    for name, proto in protos.items():
        dtype = numpy_type(signature.inputs[name])
        if proto.dtype != signature.inputs[name].dtype:
            raise invalid(f"Input {quote(name)} must be of type {type_name(dtype)}.")
        if len(proto.tensor_shape.dim) > _MOST_AXES:
            raise invalid(f"Input {quote(name)} has a shape of more than {_MOST_AXES} sizes.")
        shape = [dimension.size for dimension in proto.tensor_shape.dim]
        if min(shape, default=0) < 0:
            raise invalid(f"Input {quote(name)} has a negative size in its shape, {shape}.")
        limits.check_rows(shape[0] if shape else 1)
        limits.check_bytes(math.prod(shape))
        check_shape(name, shape, signature.inputs[name])
        try:
            feeds[name] = _values(proto, dtype, math.prod(shape)).reshape(shape)
        except (ValueError, TypeError, OverflowError):
            message = f"The values of input {quote(name)} do not fit its shape, {shape}."
            raise invalid(message) from None
    return feeds


def to_proto(values: np.ndarray) -> Any:
    """Converts an array, using typed fields such as `float_val` as TensorFlow Serving does."""
    number = type_number(values.dtype)
    proto = tensor_pb2.TensorProto(
        dtype=number, tensor_shape={"dim": [{"size": size} for size in values.shape]}
    )
    flat = values.ravel().view(np.uint16) if values.dtype == np.float16 else values.ravel()
    for start in range(0, len(flat), _PIECE):
        getattr(proto, _TYPES[number][1]).extend(flat[start : start + _PIECE].tolist())
    return proto


def _values(proto: Any, dtype: np.dtype, count: int) -> np.ndarray:
    """Returns a proto's values. If it has fewer than `count`, the last one stands for the rest."""
    if proto.tensor_content:
        return np.frombuffer(proto.tensor_content, dtype)
    given = getattr(proto, _TYPES[proto.dtype][1])
    if len(given) > count:
        raise ValueError("too many values")
    listed = given[:] or [b"" if dtype.kind == "O" else 0]
    is_half = dtype == np.float16
    values = np.array(listed, np.uint16).view(dtype) if is_half else np.array(listed, dtype)
    return np.concatenate([values, np.repeat(values[-1:], max(count - len(values), 0))])[:count]
