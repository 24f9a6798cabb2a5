"""Reads the JSON requests of TensorFlow Serving's REST API."""

import base64
import json
from typing import Any

import numpy as np

from components.serving import json_answers, limits, queries, tensors
from components.serving.description import DEFAULT, Description
from components.serving.errors import invalid
from components.serving.tensors import Arrays
from schemas.errors import quote
from trainer.io.serving_protos import example_pb2, input_pb2

_PYTHON_TYPES = {"f": (float, int), "i": (int,), "u": (int,), "b": (bool,)}
_FEATURE_LISTS = {bytes: "bytes_list", float: "float_list", int: "int64_list", bool: "int64_list"}


def read_query(version: Description, method: str, body: bytes | bytearray) -> queries.Query:
    """Reads a predict, classify or regress request. Its response is an iterator of bytes."""
    request = read_body(body)
    name, by_row = request["signature_name"] or DEFAULT, "instances" in request
    signature = version.signature(name)
    if method == "predict":
        run = queries.Run(name, read_feeds(request, signature))
        return queries.Query([run], lambda outputs: json_answers.predictions(outputs, by_row))
    run = queries.example_run(version, method, name, read_examples(request))
    if method == "classify":
        return queries.Query(
            [run], lambda out: json_answers.classifications(*queries.classes_and_scores(out))
        )
    return queries.Query([run], lambda out: json_answers.regressions(queries.regressed(out)))


def read_body(body: bytes | bytearray) -> dict[str, Any]:
    try:
        request = json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise invalid(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(request, dict):
        raise invalid('The body must be a JSON object, such as {"instances": [...]}.')
    if not isinstance(request.setdefault("signature_name", ""), str):
        raise invalid('"signature_name" must be a string.')
    return request


def read_feeds(request: dict[str, Any], signature: Any) -> Arrays:
    """Returns the input arrays of a predict request in row or column form."""
    if ("instances" in request) == ("inputs" in request):
        raise invalid('The body needs exactly one of "instances" (rows) and "inputs" (columns).')
    if "instances" in request:
        given = _rows(request, "instances")
        if any(map(_is_named, given)):
            if not all(map(_is_named, given)):
                raise invalid("Either all instances name their inputs, or none does.")
            for row in given:
                tensors.check_names(row, signature)
            columns: Any = {name: [row[name] for row in given] for name in signature.inputs}
        else:
            columns = given
    else:
        columns = request["inputs"]
    if not _is_named(columns):
        columns = dict.fromkeys(signature.inputs, columns) if len(signature.inputs) == 1 else {}
    # In column form, TensorFlow Serving ignores names that are not inputs.
    if not columns.keys() >= set(signature.inputs):
        tensors.check_names(columns, signature)
    return {name: _array(name, columns[name], info) for name, info in signature.inputs.items()}


def read_examples(request: dict[str, Any]) -> Any:
    examples = [_example(row) for row in _rows(request, "examples")]
    context = _example(request.get("context", {}))
    return input_pb2.Input(example_list_with_context={"examples": examples, "context": context})


def _rows(request: dict[str, Any], key: str) -> list[Any]:
    rows = request.get(key)
    if not isinstance(rows, list) or not rows:
        raise invalid(f'"{key}" must be a list of at least one row.')
    limits.check_rows(len(rows))
    return rows


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _as_bytes(name: str, value: Any) -> Any:
    """Converts a string or a base64 object to bytes, and returns other values unchanged."""
    try:
        if _is_base64(value):
            digits = "".join(value["b64"].split())
            return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
        return value.encode() if isinstance(value, str) else value
    except ValueError as error:
        raise invalid(f"{quote(name)} holds a string that cannot be read: {error}.") from None


def _array(name: str, given: Any, info: Any) -> np.ndarray:
    shape, level = [], [given]
    while level and isinstance(level[0], list):
        shape.append(len(level[0]))
        limits.check_rows(shape[0])
        if not all(isinstance(part, list) and len(part) == shape[-1] for part in level):
            raise invalid(f"The lists in input {quote(name)} differ in length or depth.")
        level = [value for part in level for value in part]

    # Before the values are converted, since a wrong shape may hold a million of them.
    tensors.check_shape(name, shape, info)
    dtype = tensors.numpy_type(info)
    kind = tensors.type_name(dtype)
    values = [_as_bytes(name, value) for value in level] if dtype.kind == "O" else level
    allowed = _PYTHON_TYPES.get(dtype.kind, (bytes,))
    for value in values:
        if type(value) not in allowed:
            shown = "a list or object" if isinstance(value, list | dict) else json.dumps(value)[:80]
            raise invalid(f"Input {quote(name)} takes values of type {kind}, not {shown}.")
    try:
        if dtype.kind in "iu" and values:
            bounds = np.iinfo(dtype)
            if not bounds.min <= min(values) <= max(values) <= bounds.max:
                raise OverflowError("a number is out of range")
        return np.array(values, dtype).reshape(shape)
    except (OverflowError, ValueError) as error:
        raise invalid(f"Input {quote(name)} is not a valid {kind} tensor: {error}.") from None


def _example(row: Any) -> Any:
    """Builds a `tf.Example`. JSON types set the feature types: 1 is an integer, 1.0 a float."""
    if not isinstance(row, dict):
        raise invalid('An example must be a JSON object, such as {"text": "..."}.')
    example = example_pb2.Example()
    for name, given in row.items():
        values = [_as_bytes(name, item) for item in (given if isinstance(given, list) else [given])]
        kinds = {_FEATURE_LISTS.get(type(value), "") for value in values}
        if len(kinds) > 1 or "" in kinds:
            raise invalid(f"Feature {quote(name)} must hold only strings, integers or floats.")
        try:
            feature = example.features.feature[name]
            for kind in kinds:
                items = map(int, values) if kind == "int64_list" else values
                getattr(feature, kind).value.extend(items)
        except (ValueError, TypeError) as error:
            raise invalid(f"Feature {quote(name)} does not fit a tf.Example: {error}.") from None
    return example
