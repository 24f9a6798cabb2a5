"""Files by path or URI. Beam is imported only for a URI, so that `weft check` starts at once."""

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
    """Opens the bytes as they are stored, compressed or not."""
    if is_uri(path):
        return _beam().open(path, compression_type="uncompressed")
    return open(path, "rb")


def create_file(path: str) -> IO[bytes]:
    if is_uri(path):
        return _beam().create(path, compression_type="uncompressed")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return open(path, "wb")


def exists(path: str) -> bool:
    return _beam().exists(path) if is_uri(path) else os.path.exists(path)


def match(pattern: str) -> dict[str, int]:
    """Gives the size of each file that `pattern` names, in the order of their paths."""
    if is_uri(pattern):
        found = _beam().match([pattern])[0].metadata_list
        return dict(sorted((file.path, file.size_in_bytes) for file in found))
    # What exists is taken literally, so that brackets in a folder's name are not a pattern.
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
