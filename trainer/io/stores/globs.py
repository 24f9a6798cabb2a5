"""Matches a glob against the objects of a store, as a shell does against files."""

import fnmatch
import re

from trainer.io.stores import objects
from trainer.io.stores.connections import split

_WILD = re.compile(r"\*\*/|\*\*|\*|\?|\[[^/\]]+\]")
_MEANINGS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def match(pattern: str) -> dict[str, int]:
    """Returns the size of each object that matches, sorted by URI."""
    root, key = split(pattern)
    first = _WILD.search(key)
    if not first:
        entry = objects.find(pattern)
        return {pattern: entry.size} if entry else {}
    above, slash, start = key[: first.start()].rpartition("/")
    folder, rest = f"{root}/{above}{slash}", key[len(above + slash) :]
    # MinIO refuses to list the names that start with one dot or two.
    found = objects.below(folder, start.rstrip("."), is_recursive="/" in rest or "**" in rest)
    if rest in found:
        return {pattern: found[rest].size}
    expression, takes_hidden = _expression(rest), "/." in f"/{rest}"
    return {
        folder + name: entry.size
        for name, entry in found.items()
        if expression.fullmatch(name) and (takes_hidden or "/." not in f"/{name}")
    }


def _expression(pattern: str) -> re.Pattern[str]:
    literals, wildcards = _WILD.split(pattern), [*_WILD.findall(pattern), ""]
    parts = (re.escape(text) + _meaning(own) for text, own in zip(literals, wildcards, strict=True))
    return re.compile("".join(parts), re.DOTALL)


def _meaning(wildcard: str) -> str:
    if not wildcard.startswith("["):
        return _MEANINGS.get(wildcard, "")
    # Brackets also match themselves, since a folder may have them in its name.
    return f"(?:{re.escape(wildcard)}|(?!/){fnmatch.translate(wildcard)[:-2]})"
