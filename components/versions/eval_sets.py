"""Tells whether two recorded metrics were measured on the same eval data."""

import fnmatch
import json
import string
from collections.abc import Mapping, Sequence
from typing import Any

_OTHER_TABLES = ("validation", "unlabelled")
_READING = ("columns", "header", "sheet", "comment", "relabel", "retired")
_READING_IF_SET = ("escape", "label_names", "no_label")


def eval_set(spec: Mapping[str, Any], files: Mapping[str, str], rows: Mapping[str, int]) -> str:
    """Returns a key that two runs share only if their metrics are of the same rows and labels.

    Where the eval rows are a share of the training table, any edit of that table changes the key.

    Args:
        spec: The run's spec, as JSON values.
        files: The SHA-256 of each data file that it read, by path.
        rows: The number of rows in each split.
    """
    data, task = spec.get("data", {}), spec.get("task", {})
    has_files = isinstance(data.get("eval"), list)

    def is_in(path: str, *tables: str) -> bool:
        patterns = [
            own for name in tables if isinstance(data.get(name), list) for own in data[name]
        ]
        return any(
            f"{path}/".startswith(f"{own.rstrip('/')}/") or fnmatch.fnmatchcase(path, own)
            for own in patterns
        )

    unjudged = [*_OTHER_TABLES, "train"] if has_files else _OTHER_TABLES
    judged = [
        own for path, own in files.items() if is_in(path, "eval") or not is_in(path, *unjudged)
    ]
    key = [
        sorted(judged),
        rows.get("eval"),
        None if has_files else data.get("eval"),
        [data.get(name) or None for name in _READING],
        data.get("label_case") == "lower",
        [task.get("type"), bool(task.get("multi_label")), spec.get("evaluate", {}).get("depth")],
    ]
    # Keys that stored runs lack are added only where they are set, so that those keep their key.
    key += [[name, data[name]] for name in _READING_IF_SET if data.get(name)]
    key += ["decimals"] * (data.get("label_decimals") == "keep")
    return json.dumps(key, sort_keys=True)


def letters(keys: Sequence[str | None]) -> list[str | None]:
    """Names the distinct keys A, B, ... Z, A2, B2 and so on, in the order that they first occur."""
    names: dict[str | None, str | None] = {None: None}
    for key in keys:
        turn, place = divmod(len(names) - 1, len(string.ascii_uppercase))
        names.setdefault(key, string.ascii_uppercase[place] + (str(turn + 1) if turn else ""))
    return [names[key] for key in keys]
