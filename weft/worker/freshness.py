"""Keeps a long-lived worker from using code or files that have changed since it loaded them."""

import os
import sys
from collections.abc import Iterator
from typing import Any

from schemas.sections.base import is_uri
from trainer.io import folders


def code_changed_since(nanoseconds: int) -> bool:
    """Returns whether the file of an imported module, such as a user's task, was changed."""
    for name, members in _modules():
        # TensorFlow writes these modules itself, as it traces functions.
        path = None if name.startswith("__autograph") else members.get("__file__")
        if isinstance(path, str) and members.get("__spec__") and os.path.isabs(path):
            try:
                if os.stat(path).st_ctime_ns > nanoseconds:
                    return True
            except FileNotFoundError:
                return True
            except NotADirectoryError:
                continue  # It lies in a zip file.
    return False


def clear_step_caches() -> None:
    """Empties the caches in which steps keep what they loaded, since a path can be used again."""
    for name, members in _modules():
        for member in list(members.values()) if name.startswith("components.") else ():
            if hasattr(type(member), "cache_clear") and member.__module__ == name:
                member.cache_clear()


def folder_state(folder: str) -> tuple[Any, ...]:
    """Returns a value that changes when any file in the folder is added, replaced or edited."""
    if is_uri(folder):
        return tuple(folders.states_below(folder).items())
    local = [(path, os.stat(path)) for path in _files(os.walk(folder)) if os.path.exists(path)]
    return tuple((path, own.st_ino, own.st_size, own.st_ctime_ns) for path, own in local)


def _files(walked: Any) -> list[str]:
    return sorted(os.path.join(parent, name) for parent, _, names in walked for name in names)


def _modules() -> Iterator[tuple[str, dict[str, Any]]]:
    # Through `__dict__`, because asking a lazy module for an attribute would import it.
    return ((name, getattr(own, "__dict__", {})) for name, own in list(sys.modules.items()))
