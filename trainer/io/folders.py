"""Lists, makes, copies and removes folders, by local path or URI.

In an object store a folder is a prefix, which exists for as long as an object's name has it.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable
from typing import TypeVar

from schemas.sections.base import is_uri
from trainer.io import storage
from trainer.io.stores import beam_files, objects

Result = TypeVar("Result")


def children(folder: str) -> list[str]:
    """Returns the names in a folder, or none if there is no such folder."""
    if is_uri(folder):
        return objects.children(folder)
    return os.listdir(folder) if os.path.isdir(folder) else []


def exists(path: str) -> bool:
    """Returns whether there is such a file or folder."""
    return is_folder(path) or storage.exists(path)


def is_folder(path: str) -> bool:
    if beam_files.handles(path):
        return bool(storage.match(f"{path.rstrip('/')}/**"))
    return objects.is_folder(path) if is_uri(path) else os.path.isdir(path)


def files_below(folder: str) -> list[str]:
    """Returns the sorted paths of all files in a folder and in its subfolders."""
    if beam_files.handles(folder):
        return list(storage.match(f"{folder.rstrip('/')}/**"))
    if is_uri(folder):
        return list(states_below(folder))
    walked = os.walk(folder, followlinks=True)
    return sorted(os.path.join(parent, name) for parent, _, names in walked for name in names)


def states_below(folder: str) -> dict[str, tuple[object, ...]]:
    """Returns, for each of `files_below`, a value that changes when the file is replaced."""
    if is_uri(folder):
        return {f"{folder.rstrip('/')}/{name}": own for name, own in objects.below(folder).items()}
    states: dict[str, tuple[object, ...]] = {}
    for path in files_below(folder):
        with contextlib.suppress(FileNotFoundError):  # It was removed after it was listed.
            states[path] = size_and_time(path)
    return states


def size_and_time(path: str) -> tuple[int, int]:
    """Returns a file's size in bytes, and the time of its last change in nanoseconds."""
    if is_uri(path):
        return objects.stat(path)[:2]
    local = os.stat(path)
    return local.st_size, local.st_mtime_ns


def for_each(read: Callable[[str], Result], paths: Iterable[str]) -> list[Result]:
    """Calls `read` on each path, and on several at once if they are in an object store."""
    listed = list(paths)
    return objects.each(read, listed) if any(map(is_uri, listed)) else list(map(read, listed))


def make(folder: str) -> None:
    """Makes a folder and those above it, unless they exist."""
    if not is_uri(folder):
        os.makedirs(folder, exist_ok=True)


def copy(source: str, target: str) -> None:
    """Copies all files below one folder into another. Either may be in an object store."""
    names = [path[len(source.rstrip("/")) :].lstrip("/") for path in files_below(source)]
    if climbing := next((name for name in names if ".." in name.split("/")), None):
        raise OSError(f"{source} holds {climbing}, which is no name that a file can have")

    def copy_one(name: str) -> None:
        storage.copy_file(os.path.join(source, name), os.path.join(target, name))

    make(target)
    objects.each(copy_one, names)


def remove(folder: str) -> None:
    """Removes a folder with all that it holds, if it exists."""
    if is_uri(folder):
        objects.delete_below(folder)
    elif os.path.exists(folder):
        shutil.rmtree(folder)


def remove_file(path: str) -> None:
    (objects.delete if is_uri(path) else os.remove)(path)


def rename(source: str, target: str) -> None:
    """Moves a file or a folder. A store moves a folder one object at a time."""
    if not is_uri(source):
        os.replace(source, target)
    elif storage.exists(source):
        storage.copy_file(source, target)
        remove_file(source)
    else:
        copy(source, target)
        remove(source)
