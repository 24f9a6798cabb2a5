"""Reads, writes and lists objects by URI, in the same way on every store.

A missing object raises `FileNotFoundError`. A store that cannot be reached, has no such bucket or
refuses a request raises `StoreError`, so that it is never taken for an empty one.
"""

import contextlib
import errno
import os
from collections.abc import Callable, Iterable
from typing import IO, TypeVar

from trainer.io.stores.bucket import Bucket, ConditionError, Entry, Listing
from trainer.io.stores.connections import ask, split

_AT_ONCE = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def stat(uri: str) -> Entry:
    if uri.endswith("/") or not split(uri)[1]:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri)
    return ask(uri, "read", lambda bucket, key: bucket.stat(key))


def find(uri: str) -> Entry | None:
    """Returns an object's entry, or None if there is no such object."""
    try:
        return stat(uri)
    except FileNotFoundError:
        return None


def below(folder: str, start: str = "", is_recursive: bool = True) -> dict[str, Entry]:
    """Returns the objects in a folder whose relative names begin with `start`, sorted by those.

    The empty objects that consoles and TensorFlow write to mark a folder are left out.
    """
    found = _list(folder, start, is_recursive).objects
    return {name: found[name] for name in sorted(found) if name and not name.endswith("/")}


def children(folder: str) -> list[str]:
    """Returns the names of the objects and folders that lie directly in a folder."""
    found = _list(folder, "", is_recursive=False)
    return sorted({name.partition("/")[0] for name in (*found.objects, *found.folders)} - {""})


def is_folder(uri: str) -> bool:
    """Returns whether any object's name begins with `uri` and a slash."""
    return any(_list(uri, "", is_recursive=True, most=1))


def read(uri: str) -> bytes:
    return ask(uri, "read", lambda bucket, key: bucket.read(key))


def read_range(uri: str, start: int, end: int, tag: str) -> bytes:
    """Returns part of an object, or raises `OSError` if it no longer has that tag."""
    try:
        return ask(uri, "read", lambda bucket, key: bucket.read_range(key, start, end, tag))
    except ConditionError:
        raise OSError(errno.ESTALE, "it was replaced while it was being read", uri) from None


def download(uri: str, file: IO[bytes]) -> None:
    def request(bucket: Bucket, key: str) -> None:
        file.seek(0)
        file.truncate()
        bucket.download(key, file)

    ask(uri, "read", request)


def upload(uri: str, file: IO[bytes]) -> None:
    """Stores the whole of an open file. The object appears whole or not at all."""

    def request(bucket: Bucket, key: str) -> None:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        bucket.upload(key, file, size)

    ask(uri, "written", request)


def write_if(uri: str, content: bytes, tag: str | None) -> bool:
    """Writes an object if it still has `tag` or, for None, does not exist. Returns whether it did.

    If the answer to a first attempt was lost, the second finds its own content and returns False.
    """
    try:
        ask(uri, "written", lambda bucket, key: bucket.write_if(key, content, tag))
    except ConditionError:
        return False
    except FileNotFoundError:
        if tag is None:
            raise
        return False
    return True


def copy(source: str, target: str) -> None:
    """Copies an object within its bucket."""
    ask(source, "copied", lambda bucket, key: bucket.copy(key, split(target)[1]))


def delete(uri: str) -> None:
    """Deletes an object if it exists."""
    with contextlib.suppress(FileNotFoundError):
        ask(uri, "deleted", lambda bucket, key: bucket.delete(key))


def delete_below(folder: str) -> None:
    names = _list(folder, "", is_recursive=True).objects
    each(delete, [f"{folder.rstrip('/')}/{name}" for name in names])


def each(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Makes a request for each item, several at once, since each mostly waits for the network."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(request, items))


def _list(folder: str, start: str, is_recursive: bool, most: int | None = None) -> Listing:
    """Lists a folder, with names relative to it."""
    prefix = key + "/" if (key := split(folder)[1].rstrip("/")) else ""
    found = ask(folder, "listed", lambda own, _: own.list(prefix + start, is_recursive, most))
    return Listing(
        {key.removeprefix(prefix): entry for key, entry in found.objects.items()},
        [key.removeprefix(prefix) for key in found.folders],
    )
