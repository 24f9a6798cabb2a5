"""Reads and writes files by local path or URI.

Beam is imported only when a URI is used, so that `weft check` starts quickly.
"""

import glob
import os
import shutil
from typing import IO, Any, TypeVar

from schemas.artifacts.manifests import Manifest
from schemas.sections.base import is_uri

M = TypeVar("M", bound=Manifest)


def _beam() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


def open_file(path: str) -> IO[bytes]:
    """Opens a file for binary reading, without decompressing it."""
    if is_uri(path):
        return _beam().open(path, compression_type="uncompressed")
    return open(path, "rb")


def create_file(path: str) -> IO[bytes]:
    """Opens a file for binary writing, creating its parent folders."""
    if is_uri(path):
        return _beam().create(path, compression_type="uncompressed")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return open(path, "wb")


def exists(path: str) -> bool:
    return _beam().exists(path) if is_uri(path) else os.path.exists(path)


def match(pattern: str) -> dict[str, int]:
    """Returns the size in bytes of each file that matches the glob `pattern`, sorted by path."""
    if is_uri(pattern):
        found = _beam().match([pattern])[0].metadata_list
        return dict(sorted((file.path, file.size_in_bytes) for file in found))
    # Escape the part of the path that exists, so that brackets in a folder's name are literal.
    literal = pattern
    while literal and not os.path.exists(literal):
        literal = os.path.dirname(literal)
    paths = glob.glob(glob.escape(literal) + pattern[len(literal) :], recursive=True)
    return {path: os.path.getsize(path) for path in sorted(paths) if os.path.isfile(path)}


def read_bytes(path: str) -> bytes:
    with open_file(path) as file:
        return file.read()


def write_text(path: str, text: str) -> None:
    with create_file(path) as file:
        file.write(text.encode())


def copy_file(source: str, target: str) -> None:
    with open_file(source) as reader, create_file(target) as writer:
        shutil.copyfileobj(reader, writer)


def write_manifest(folder: str, manifest: Manifest) -> None:
    write_text(os.path.join(folder, manifest.file_name), manifest.as_json())


def read_manifest(folder: str, kind: type[M]) -> M:
    return kind.model_validate_json(read_bytes(os.path.join(folder, kind.file_name)))
