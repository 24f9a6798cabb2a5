"""Prints the manual's list of all keys, which is kept in docs/reference/keys.md."""

import json
import re
from collections.abc import Iterator
from typing import Any

from schemas.spec.root import Spec
from schemas.tasks import TASKS, TaskOptions

_HEAD = """# Keys of the spec

This page lists every key of [the spec](../start/spec.md) with its default. A task may have other
defaults for `model`, `train` and `evaluate`, which its section gives. The page is written from the
code by `python -m schemas.spec.reference`.
"""
_OWN_TASK = "Described"
_KINDS = {"string": "text", "integer": "whole number", "boolean": "true, false"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
Schema = dict[str, Any]


def reference() -> str:
    schema = Spec.model_json_schema()
    parts = {"Spec": schema} | schema["$defs"]
    places = _places("Spec", "", parts, {})
    del places[_OWN_TASK]
    # The sections that every spec has come before the options of single tasks.
    names = sorted(places, key=lambda name: places[name].startswith("task"))
    return "\n".join([_HEAD, *("\n".join(_section(name, places[name], parts)) for name in names)])


def _places(name: str, place: str, parts: Schema, found: dict[str, str]) -> dict[str, str]:
    """Returns the dotted key of each mapping of the spec, in the order of reading."""
    found[name] = place
    for key, field in parts[name].get("properties", {}).items():
        for other in _references(field):
            if other not in found:
                _places(other, f"{place}.{key}".lstrip("."), parts, found)
    return found


def _references(part: object) -> Iterator[str]:
    if isinstance(part, dict) and "$ref" in part:
        yield part["$ref"].rpartition("/")[2]
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _references(inner)


def _task(part: Schema) -> str | None:
    return part.get("properties", {}).get("type", {}).get("const")


def _title(name: str, parts: Schema) -> str:
    task = _task(parts[name])
    return f"Task `{task}`" if task else re.sub(r"(?<=.)(?=[A-Z])", " ", name).capitalize()


def _link(text: str, title: str) -> str:
    return f"[{text}](#{title.lower().replace('`', '').replace(' ', '-')})"


def _section(name: str, place: str, parts: Schema) -> Iterator[str]:
    part, task = parts[name], _task(parts[name])
    yield f"## {_title(name, parts)}\n"
    where = f"These keys go under `{place}`." if place and not task else ""
    if lead := f"{_prose(part)} {where}".strip():
        yield f"{lead}\n"
    if task:
        yield from _other_defaults(TASKS[task])
    # The heading already shows a task's `type`, and `module_folder` is only for user tasks.
    keys = [key for key in part["properties"] if key not in ("type", "module_folder")]
    if not keys:
        return
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for key in keys:
        field = part["properties"][key]
        # The spec fills in `push.to` from its name.
        is_required = key in part.get("required", []) and place != "push"
        kind = _tasks() if (place, key) == ("", "task") else _kind(field, parts)
        cells = (f"`{key}`", kind, "required" if is_required else _default(field), _prose(field))
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield ""


def _tasks() -> str:
    links = (_link(f"`{task}`", f"Task {task}") for task in sorted(TASKS))
    return f"{', '.join(links)}, or [`module:Class`](../guides/own-tasks.md)"


def _other_defaults(options: type[TaskOptions]) -> Iterator[str]:
    defaults = [
        f"`{section}.{key}: {_written(value)}`"
        for section, own in options.defaults.items()
        for key, value in own.items()
    ]
    if options.depth:
        defaults.append(f"`evaluate.depth: {options.depth}`")
    if options.rate_factor != 1:
        usual = "[the usual learning rate](../guides/training.md#length-and-learning-rate)"
        defaults.append(f"{options.rate_factor} times {usual}")
    if defaults:
        yield f"It changes these defaults: {', '.join(defaults)}.\n"


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _prose(part: Schema) -> str:
    return " ".join(part.get("description", "").split())


def _default(part: Schema) -> str:
    value = part.get("default")
    if value is None or value == [] or isinstance(value, dict):
        return ""
    return f"`{_written(value)}`"


def _kind(part: Schema, parts: Schema) -> str:
    if "$ref" in part:
        title = _title(next(_references(part)), parts)
        return _link(title, title)
    if choices := part.get("anyOf") or part.get("oneOf"):
        kinds = (_kind(field, parts) for field in choices if field.get("type") != "null")
        return ", ".join(dict.fromkeys(kinds))
    if "enum" in part or "const" in part:
        return ", ".join(f"`{value}`" for value in part.get("enum") or [part["const"]])
    kind = part.get("type", "any")
    inner = part.get("items") or part.get("additionalProperties")
    if kind in ("array", "object"):
        name = "list" if kind == "array" else "mapping"
        return f"{name} of ({_kind(inner, parts)})" if isinstance(inner, dict) else name
    bounds = [f"{sign} {part[name]:,.10g}" for name, sign in _BOUNDS.items() if name in part]
    return " ".join([_KINDS.get(kind) or kind, *bounds])


if __name__ == "__main__":
    print(reference(), end="")
