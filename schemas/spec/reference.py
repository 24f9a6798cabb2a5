"""Prints the manual's list of all keys, which is kept in docs/reference/keys.md."""

import json
from collections.abc import Iterator
from typing import Any

from schemas.spec.root import Spec

_HEAD = """# Spec reference

Every key of [the spec](../start/spec.md), written by `python -m schemas.spec.reference`.
A task may have defaults of its own for `model` and `train`, which `weft check` prints.
"""
_KINDS = {"string": "text", "integer": "whole number", "boolean": "true, false"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
Schema = dict[str, Any]


def reference() -> str:
    schema = Spec.model_json_schema()
    parts = {"Spec": schema} | schema["$defs"]
    sections = ("\n".join(_section(name, parts)) for name in _reachable("Spec", parts, []))
    return "\n".join([_HEAD, *sections])


def _reachable(name: str, parts: Schema, seen: list[str]) -> list[str]:
    """Returns the names of the spec's mappings, in the order in which a reader meets them."""
    seen.append(name)
    for other in _references(parts[name].get("properties", {})):
        if other not in seen:
            _reachable(other, parts, seen)
    return seen


def _references(part: object) -> Iterator[str]:
    if isinstance(part, dict) and "$ref" in part:
        yield part["$ref"].rpartition("/")[2]
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _references(inner)


def _title(name: str, parts: Schema) -> str:
    task = parts[name].get("properties", {}).get("type", {}).get("const")
    return f"Task {task}" if task else name


def _section(name: str, parts: Schema) -> Iterator[str]:
    part = parts[name]
    yield f"## {_title(name, parts)}\n"
    if "description" in part:
        yield f"{_prose(part)}\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for key, field in part["properties"].items():
        default = "required" if key in part.get("required", []) else _default(field)
        cells = (f"`{key}`", _kind(field, parts), default, _prose(field))
        # The heading already shows a task's `type`, and `module_folder` is only for user tasks.
        if key not in ("type", "module_folder"):
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield ""


def _prose(part: Schema) -> str:
    return " ".join(part.get("description", "").split())


def _default(part: Schema) -> str:
    value = part.get("default")
    if value is None or value == [] or isinstance(value, dict):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _kind(part: Schema, parts: Schema) -> str:
    if "$ref" in part:
        title = _title(next(_references(part)), parts)
        return f"[{title}](#{title.lower().replace(' ', '-')})"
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
    bounds = [f"{sign} {part[name]:g}" for name, sign in _BOUNDS.items() if name in part]
    return " ".join([_KINDS.get(kind) or kind, *bounds])


if __name__ == "__main__":
    print(reference(), end="")
