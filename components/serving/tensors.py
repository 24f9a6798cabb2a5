"""Converts between NumPy arrays and `TensorProto`s, and checks them against a signature."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from components.serving import limits
from components.serving.errors import invalid
from schemas.errors import listing, quote

Arrays = Mapping[str, np.ndarray]
"""Arrays by name. Strings are `bytes` in object arrays, as a `tf.Session` uses them."""


def size_in_bytes(arrays: Arrays) -> int:
    return sum(
        sum(map(len, values.flat)) if values.dtype == object else values.nbytes
        for values in arrays.values()
    )


def declared_shape(info: Any) -> tf.TensorShape:
    return tf.TensorShape(info.tensor_shape)


def check_names(given: Collection[str], signature: Any) -> None:
    if set(given) != set(signature.inputs):
        wanted, got = listing(sorted(signature.inputs)), listing(sorted(given)) or "none"
        raise invalid(f"The signature takes the inputs: {wanted}. The request has: {got}.")


def check_shapes(feeds: Arrays, signature: Any) -> None:
    for name, values in feeds.items():
        shape = declared_shape(signature.inputs[name])
        if not shape.is_compatible_with(values.shape):
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            got = list(values.shape)
            raise invalid(f"Input {quote(name)} must have the shape [{wanted}]. It has {got}.")


def from_protos(protos: Mapping[str, Any], signature: Any) -> Arrays:
    check_names(protos, signature)
    feeds = {}
    for name, proto in protos.items():
        dtype = tf.as_dtype(signature.inputs[name].dtype)
        if proto.dtype != dtype.as_datatype_enum:
            raise invalid(f"Input {quote(name)} must be of type {dtype.name}.")
        shape = [dimension.size for dimension in proto.tensor_shape.dim]
        if min(shape, default=0) < 0:
            raise invalid(f"Input {quote(name)} has a negative size in its shape, {shape}.")
        limits.check_rows(shape[0] if shape else 1)
        limits.check_bytes(math.prod(shape))
        try:
            feeds[name] = tf.make_ndarray(proto)
        except (ValueError, TypeError):
            message = f"The values of input {quote(name)} do not fit its shape, {shape}."
            raise invalid(message) from None
    return feeds


def to_proto(values: np.ndarray) -> Any:
    """Converts an array, using typed fields such as `float_val` as TensorFlow Serving does."""
    proto = tf.make_tensor_proto(values)
    field = _FIELDS.get(values.dtype.name)
    if field and proto.tensor_content:
        proto.ClearField("tensor_content")
        getattr(proto, field).extend(values.ravel().tolist())
    return proto


_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int32": "int_val",
    "int64": "int64_val",
}
