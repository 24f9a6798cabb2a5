"""Checks the arguments that name a path, a spec or rows, and converts them for the worker."""

import enum
import json
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

from weft.errors import InputError, Problem
from weft.tables import frame_table, is_frame, is_instance, plain_cell

Path = str | os.PathLike[str]
Spec = Path | Mapping[str, Any]

_TABLES = ("train", "eval", "validation", "unlabelled", "corpus", "queries", "candidates")
_MAX_DEPTH = 20


def override_texts(values: Mapping[str, Any] | None) -> list[str]:
    """Returns values by dotted key as the `KEY=VALUE` texts of `--set`."""
    return [
        f"{key}={json.dumps(own, ensure_ascii=False, default=str)}"
        for key, own in (values or {}).items()
    ]


def path_text(value: object, argument: str) -> str:
    if not isinstance(value, str | os.PathLike):
        remedy = " Save it with `to_parquet`, and name that file." if is_frame(value) else ""
        raise InputError(Problem(f"should be a path. Got {_kind(value)}.{remedy}", argument))
    return os.fsdecode(value)


def optional_path(value: object, argument: str) -> str | None:
    return None if value is None else path_text(value, argument)


def spec_source(spec: Spec, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """Returns a spec's path or values and its overrides, for `weft.worker.specs`."""
    if not isinstance(spec, str | os.PathLike | Mapping):
        raise InputError(Problem(f"should be a path or a dict. Got {_kind(spec)}.", "spec"))
    if not isinstance(overrides, Mapping | None):
        message = f'should be a dict, such as {{"train.epochs": 1}}. Got {_kind(overrides)}.'
        raise InputError(Problem(message, "set"))
    return {
        "spec": _spec_value(spec, ()) if isinstance(spec, Mapping) else os.fsdecode(spec),
        "overrides": {
            str(key): _spec_value(value, tuple(str(key).split(".")))
            for key, value in (overrides or {}).items()
        },
    }


def _spec_value(value: Any, key: tuple[str, ...]) -> Any:
    """Returns the value as Weft's YAML reader would, where every scalar is a string.

    So a dict means exactly what the same spec means in a file. A DataFrame becomes a tuple that
    holds its table, since no other value is a tuple afterwards.
    """

    def refusal(message: str) -> InputError:
        return InputError(Problem(message, key=".".join(key)))

    if len(key) > _MAX_DEPTH:
        raise refusal(f"nested deeper than {_MAX_DEPTH} levels. Flatten it.")
    if is_frame(value):
        if not 2 <= len(key) <= 3 or key[0] != "data" or key[1] not in _TABLES:
            raise refusal(f"cannot be a DataFrame. These keys of `data` can: {', '.join(_TABLES)}.")
        return (frame_table(value, f"the DataFrame in {'.'.join(key)}"),)
    if isinstance(value, enum.Enum):
        return _spec_value(value.value, key)
    if is_instance(value, "numpy", "ndarray", "bool_") or is_instance(value, "pandas", "Index"):
        return _spec_value(value.tolist(), key)
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | numbers.Number):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        names = [str(_spec_value(name, key)) for name in value]
        if len(set(names)) < len(names):
            raise refusal("has one key twice, as a string and as another type. Keep one.")
        items = zip(names, value.values(), strict=True)
        return {name: _spec_value(item, (*key, name)) for name, item in items}
    if isinstance(value, list | tuple | range):
        return [_spec_value(item, (*key, str(index))) for index, item in enumerate(value)]
    raise refusal(f"should be a string, number, bool, path, list or dict. Got {_kind(value)}.")


def input_rows(inputs: Any) -> dict[str, Any]:
    """Returns a model's inputs as a DataFrame's table, or as `rows` that are texts or dicts."""
    if is_frame(inputs):
        return frame_table(inputs, "the DataFrame")
    if is_instance(inputs, "pandas", "Series"):
        name, index = "the Series", [plain_cell(label) for label in inputs.index.tolist()]
        return {"name": name, "rows": _rows(inputs.tolist(), name), "index": index}
    if isinstance(inputs, str | Mapping):
        inputs = [inputs]
    if not isinstance(inputs, Iterable) or isinstance(inputs, bytes | set | frozenset):
        remedy = " For a file, use `predict_file` or `embed_file`." * isinstance(
            inputs, os.PathLike
        )
        message = f"should be a text, a dict, a list of them or a DataFrame. Got {_kind(inputs)}."
        raise InputError(Problem(message + remedy, "the input"))
    rows = _rows(inputs, "the input")
    return {"name": "the input", "rows": rows, "index": list(range(len(rows)))}


def _rows(given: Iterable[Any], name: str) -> list[Any]:
    rows = []
    for position, row in enumerate(given):
        rows.append(plain_cell(row))
        if not (isinstance(row, str | Mapping) or rows[-1] is None):
            message = f"should be a text, or a dict of the model's inputs. Got {_kind(row)}."
            raise InputError(Problem(message, f"{name}, position {position}"))
    return rows


def _kind(value: object) -> str:
    return f"a value of type {type(value).__name__}"
