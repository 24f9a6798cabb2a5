"""Finds the splits of a folder that has a subfolder, or some Parquet files, for each of them."""

import glob
import os
import re
from collections.abc import Iterable
from typing import Any

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "eval"], "eval"),
}
# The Hub names a file train-00000-of-00002.parquet, and the cache of `datasets` imdb-train.arrow.
_COLUMNAR = (".parquet", ".arrow")


def split_of(relative: str) -> str | None:
    """Returns the split that a file belongs to, given its path within a folder."""
    *parents, name = relative.lower().split("/")
    words = [*parents[:2], *(re.split(r"[-_.]", name) if name.endswith(_COLUMNAR) else ())]
    return next((_SPLITS[word] for word in words if word in _SPLITS), None)


def has_splits(relatives: Iterable[str]) -> bool:
    """Returns whether the files of a folder are those of a training split and of another."""
    found = set(map(split_of, relatives)) - {None}
    return "train" in found and len(found) > 1


def find(folder: str) -> dict[str, list[str]]:
    """Returns the paths of each split of a local folder, or nothing if it has no such layout."""
    if not os.path.isdir(folder):
        return {}
    for parent in (folder, os.path.join(folder, "data")):
        found: dict[str, list[str]] = {}
        for path in sorted(glob.glob(os.path.join(glob.escape(parent), "*"))):
            name = os.path.basename(path)
            if split := _SPLITS.get(name.lower()) if os.path.isdir(path) else split_of(name):
                found.setdefault(split, []).append(path)
        if "train" in found and len(found) > 1:
            if "eval" not in found:
                found["eval"] = found.pop("validation")
            return found
    return {}


def expand(data: dict[str, Any], folder: str) -> dict[str, Any]:
    """Returns `data` with the folder's splits in place of `train`. The spec's own keys win."""
    given = {key: value for key, value in data.items() if key != "train" and value is not None}
    found = find(folder)
    # A split that the spec itself uses, such as `eval: folder/validation`, is not used twice.
    named = {os.path.basename(str(given.get(key)).rstrip("/")) for key in ("eval", "validation")}
    free = {k: v for k, v in found.items() if k == "train" or os.path.basename(v[0]) not in named}
    return free | given if found else data
