"""Applies the settings of a trial to a spec, and checks the values that `tune.space` lists.

A `spec` here is a `Spec`, whose own validation calls this module.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import InitErrorDetails

from schemas.errors import quote
from schemas.sections.tune import Range

Settings = dict[str, Any]
"""JSON values by dotted key."""

_SECTIONS = ("train", "model", "task")
_FIXED = {
    "train.monitor": "is the metric that the trials are compared by.",
    "model.explain": "changes only the export, which a trial does not make.",
    "task.type": "cannot differ between trials. Give each task a spec, and use `weft compare`.",
}


def with_settings(spec: Any, settings: Mapping[str, Any], context: Any = None) -> Any:
    """Returns the spec with these values, or raises `ValueError` with the reason for the user."""
    values = spec.model_dump(mode="json", exclude={"tune"})
    for dotted, value in settings.items():
        *parents, name = dotted.split(".")
        holder = values
        for parent in parents:
            holder[parent] = holder[parent] if isinstance(holder.get(parent), dict) else {}
            holder = holder[parent]
        holder[name] = value
    try:
        return (
            type(spec)
            .model_validate(values, context=context)
            .model_copy(update={"tune": spec.tune, "runtime": spec.runtime})
        )
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            raise ValueError(first["input"]) from None
        reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
        got = (
            "" if first["type"] in ("value_error", "missing") else f". Got {quote(first['input'])}"
        )
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {reason}{got}.") from None


def settings_of(spec: Any) -> Settings:
    """Returns the values that the spec has for the keys of its `tune.space`."""
    return {key: _value(spec, key) for key in spec.tune.space}


def is_whole(spec: Any, key: str) -> bool:
    """Returns whether a key with a range takes only whole numbers."""
    return type(_value(with_settings(spec, {key: spec.tune.space[key].low}), key)) is int


def variants(spec: Any) -> Iterator[tuple[str, Any]]:
    """Yields each tuned key with the spec at each of its choices, or at each end of its range."""
    for key, values in spec.tune.space.items() if spec.tune else ():
        for value in _listed(values):
            try:
                yield key, with_settings(spec, {key: value})
            except ValueError:
                continue  # It suits other values of the other keys.


def at_first_trial(spec: Any, context: Any) -> Any:
    """Returns the spec with its choices parsed, and with the first trial's values in its sections.

    The first trial keeps each of the spec's own values that the space allows. For any other, it
    takes the first choice or the middle of the range.

    Raises:
        ValidationError: With an error for each key that cannot be tuned, or not with its values.
    """
    space, first, errors = {}, {}, {}
    for key, values in spec.tune.space.items():
        try:
            space[key], first[key] = _parsed(spec, key, values, context)
        except ValueError as error:
            errors["tune", "space", key] = ValueError(str(error).removeprefix(f"{key}: "))
    try:
        if not errors:
            tune = spec.tune.model_copy(update={"space": space})
            return with_settings(spec.model_copy(update={"tune": tune}), first)
    except ValueError as error:
        message = f"the first values of its keys do not go together. {error}"
        errors["tune", "space"] = ValueError(message)  # type: ignore[index]
    details = [
        InitErrorDetails(type="value_error", loc=key, input=None, ctx={"error": error})
        for key, error in errors.items()
    ]
    raise ValidationError.from_exception_data("Spec", details)


def _parsed(spec: Any, key: str, values: Range | list[Any], context: Any) -> tuple[Any, Any]:
    """Returns a key's parsed choices or its range, and its value in the first trial."""
    section, _, name = key.partition(".")
    if section not in _SECTIONS or not name:
        raise ValueError("name a key of train, model or task, such as train.learning_rate.")
    is_for_export = section == "task" and name.partition(".")[0] in spec.task.export_only
    if key in _FIXED or is_for_export:
        raise ValueError(f"{_FIXED.get(key, _FIXED['model.explain'])} Remove it here.")
    if wider := [own for own in spec.tune.space if key.startswith(f"{own}.")]:
        raise ValueError(f"is a part of {wider[0]}, which is tuned too. Keep one of them.")
    changed = [with_settings(spec, {key: value}, context) for value in _listed(values)]
    if any(_problem_of(own.task) != _problem_of(spec.task) for own in changed):
        raise ValueError(
            "changes which data is read or how it is measured, so the trials could not be compared."
        )
    parsed, own = [_value(each, key) for each in changed], _value(spec, key)
    if isinstance(values, list):
        distinct = list({json.dumps(value): value for value in parsed}.values())
        return distinct, own if own in distinct else distinct[0]
    if not all(type(value) in (int, float) for value in parsed):
        raise ValueError("takes no number. List its choices, as in [a, b].")
    if type(own) in (int, float) and values.low <= own <= values.high:
        return values, own
    return values, round(values.middle) if type(parsed[0]) is int else values.rounded(values.middle)


def _problem_of(task: Any) -> tuple[Any, ...]:
    return task.chosen_roles, task.validated[0], bool(task.vector_file)


def _listed(values: Range | list[Any]) -> list[Any]:
    return values if isinstance(values, list) else [values.low, values.high]


def _value(spec: Any, dotted: str) -> Any:
    value = spec.model_dump(mode="json", include=set(_SECTIONS))
    for name in dotted.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
