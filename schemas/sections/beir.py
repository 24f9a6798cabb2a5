"""Expands a folder in BEIR's layout into the tables of a search task."""

import os
from typing import Any

_TABLES = {
    "corpus": "corpus.jsonl",
    "queries": "queries.jsonl",
    "train": "qrels/train.tsv",
    "validation": "qrels/dev.tsv",
    "eval": "qrels/test.tsv",
}


def is_beir(folder: str) -> bool:
    return os.path.isdir(os.path.join(folder, "qrels"))


def expand(data: dict[str, Any], folder: str) -> dict[str, Any]:
    """Returns `data` with the folder's files in place of `train`. The spec's own keys win."""
    found = {
        key: path
        for key, name in _TABLES.items()
        for path in (os.path.join(folder, f"{name}.gz"), os.path.join(folder, name))
        if os.path.exists(path)
    }
    if "train" not in found:
        # Many collections have test judgments only. All splits are then taken from those.
        for key in ("eval", "validation"):
            if key in found and "train" not in found:
                found["train"] = found.pop(key)
    given = {key: value for key, value in data.items() if key != "train" and value is not None}
    expanded = found | given
    if missing := [_TABLES[key] for key in ("corpus", "queries", "train") if key not in expanded]:
        raise ValueError(f"{folder} has no {' and no '.join(missing)}. Name the files one by one.")
    return expanded
