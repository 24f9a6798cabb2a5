"""Reads and writes files by local path or URI.

A missing file raises `FileNotFoundError` on every store, and a store that cannot be used raises
`StoreError`. A store's library is imported only when one of its URIs is used.
"""

import glob
import os
import shutil
from typing import IO, TypeVar

from schemas.artifacts.manifests import Manifest
from schemas.sections.base import is_uri
from trainer.io.stores import beam_files, connections, globs, objects, streams

M = TypeVar("M", bound=Manifest)


def is_object(path: str) -> bool:
    """Returns whether a path is in one of Weft's own stores, and not local or left to Beam."""
    return is_uri(path) and not beam_files.handles(path)


def open_file(path: str) -> IO[bytes]:
    """Opens a file for binary reading, without decompressing it."""
    if beam_files.handles(path):
        return beam_files.reading(path)
    return streams.reading(path) if is_uri(path) else open(path, "rb")


def create_file(path: str) -> IO[bytes]:
    """Opens a file for binary writing, creating its parent folders."""
    if is_uri(path):
        return (beam_files if beam_files.handles(path) else streams).writing(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return open(path, "wb")


def exists(path: str) -> bool:
    """Returns whether there is such a file or local folder. `folders.exists` knows remote ones."""
    if beam_files.handles(path):
        return beam_files.exists(path)
    return objects.find(path) is not None if is_uri(path) else os.path.exists(path)


def match(pattern: str) -> dict[str, int]:
    """Returns the size in bytes of each file that matches the glob `pattern`, sorted by path."""
    if beam_files.handles(pattern):
        return {path: size for path, (size, _) in beam_files.match(pattern).items()}
    if is_uri(pattern):
        return globs.match(pattern)
    # Escape the part of the path that exists, so that brackets in a folder's name are literal.
    literal = pattern
    while literal and not os.path.exists(literal):
        literal = os.path.dirname(literal)
    paths = glob.glob(glob.escape(literal) + pattern[len(literal) :], recursive=True)
    return {path: os.path.getsize(path) for path in sorted(paths) if os.path.isfile(path)}


def read_bytes(path: str) -> bytes:
    if is_object(path):
        return objects.read(path)
    with open_file(path) as file:
        return file.read()


def write_text(path: str, text: str) -> None:
    with create_file(path) as file:
        file.write(text.encode())


def copy_file(source: str, target: str) -> None:
    if is_object(source) and connections.split(source)[0] == connections.split(target)[0]:
        objects.copy(source, target)
    elif is_object(source) and not beam_files.handles(target):
        with create_file(target) as writer:
            objects.download(source, writer)
    elif is_object(target) and not is_uri(source):
        with open(source, "rb") as reader:
            objects.upload(target, reader)
    else:
        with open_file(source) as reader, create_file(target) as writer:
            shutil.copyfileobj(reader, writer)


def write_manifest(folder: str, manifest: Manifest) -> None:
    write_text(os.path.join(folder, manifest.file_name), manifest.as_json())


def read_manifest(folder: str, kind: type[M]) -> M:
    return kind.model_validate_json(read_bytes(os.path.join(folder, kind.file_name)))
