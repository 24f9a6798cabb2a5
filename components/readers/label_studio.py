"""Turns the tasks of a Label Studio JSON export into flat rows.

A row has the task's `id`, the fields of its `data`, and a column for each control of the labelling
interface, named by its `from_name`. Predictions, drafts and skipped annotations are not labels.
"""

import collections
import json
from collections.abc import Iterable, Sequence
from typing import Any

from components.readers.base import Unlabelled, Unreadable

BOOKKEEPING = ("annotation id", "annotator", "agreement", "created at", "updated at", "lead time")
"""The columns that Label Studio adds to its flat exports, as `base.fold` spells them."""

Task = dict[str, Any]


def is_task(values: dict[str, Any]) -> bool:
    """Returns whether a JSON object is a task of Label Studio."""
    annotations = values.get("annotations", values.get("completions"))
    return (
        isinstance(values.get("data"), dict)
        and isinstance(annotations, list)
        and all(isinstance(own, dict) and "result" in own for own in annotations)
    )


def results(task: Task) -> list[list[dict[str, Any]]]:
    """Returns the results of each annotation that counts. One marked as ground truth wins."""
    annotations = task.get("annotations", task.get("completions")) if is_task(task) else None
    kept = [
        own
        for own in annotations or ()
        if not own.get("was_cancelled", own.get("skipped")) and isinstance(own["result"], list)
    ]
    return [
        [item for item in own["result"] if isinstance(item, dict) and "from_name" in item]
        for own in [own for own in kept if own.get("ground_truth")] or kept
    ]


def controls(tasks: Iterable[Task]) -> dict[str, str]:
    """Returns the type of each control that the tasks' annotations use, by its name."""
    items = (item for task in tasks for result in results(task) for item in result)
    return {str(item["from_name"]): str(item.get("type")) for item in items}


def roles(tasks: Sequence[Task]) -> dict[str, str]:
    """Returns the columns of the text and the label, where the export has only one of each."""
    kinds = controls(tasks)
    labels = [name for name, kind in kinds.items() if kind in ("choices", "taxonomy")]
    labels = labels or [name for name, kind in kinds.items() if kind == "labels"]
    fields = {key for task in tasks for key, own in task["data"].items() if isinstance(own, str)}
    found = {"label": labels, "text": list(fields - {*kinds, "id"})}
    return {role: names[0] for role, names in found.items() if len(names) == 1}


def as_row(task: Task, names: Iterable[str]) -> dict[str, Any]:
    """Returns a task's cells. A field with the name of a control gets the prefix `data.`."""
    annotations = results(task)
    labels = {name: _agreed([_value(own, name) for own in annotations]) for name in names}
    fields = {f"data.{key}" if key in labels else key: own for key, own in task["data"].items()}
    return ({"id": task["id"]} if "id" in task else {}) | fields | labels


def _value(result: Sequence[dict[str, Any]], name: str) -> Any:
    found = []
    for item in (item for item in result if item["from_name"] == name):
        value, kind = item.get("value"), item.get("type")
        if not isinstance(value, dict) or "start" in value:
            found.append(value)
        elif kind in ("rating", "number"):
            return value.get(kind)
        elif kind == "textarea":
            return "\n".join(map(str, value.get("text") or ()))
        else:
            choices = value.get(str(kind)) or ()
            paths = (own if isinstance(own, list) else [own] for own in choices)
            found += sorted(" > ".join(map(str, path)) for path in paths)
    # Two annotators may have marked the same spans in another order.
    are_spans = all(isinstance(own, dict) and type(own.get("start")) is int for own in found)
    return sorted(found, key=lambda own: own["start"]) if are_spans else found


def _agreed(values: Sequence[Any]) -> Any:
    """Returns the answer that most annotations give."""
    if not values:
        return Unlabelled()
    if all(own == values[0] for own in values):
        return values[0]
    (first, most), (_, second) = collections.Counter(map(json.dumps, values)).most_common(2)
    if most > second:
        return json.loads(first)
    return Unreadable(json.dumps(values, ensure_ascii=False)).because(
        "has annotations that disagree, and no majority. Mark one as ground truth in Label Studio, "
        "or delete the others."
    )
