"""Hashes of content, which decide what is cached and what is pushed."""

import functools
import hashlib
import importlib.metadata
import os
import pathlib
from collections.abc import Iterable

from trainer.io import storage

_PACKAGES = ("schemas", "trainer", "components")
_LIBRARIES = ("tfx", "tensorflow", "tensorflow-text", "keras", "tokenizers")


def digest_files(paths: Iterable[str]) -> str:
    """Changes with any file's name or any of its bytes, whatever its size and time say."""
    whole = hashlib.sha256()
    for path in paths:
        whole.update(os.fsencode(f"{os.path.basename(path)}\0{digest_file(path)}"))
    return whole.hexdigest()


def digest_file(path: str) -> str:
    digest = hashlib.sha256()
    with storage.open_file(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@functools.cache
def code_digest() -> str:
    root = pathlib.Path(__file__).parents[2]
    sources = sorted(str(path) for name in _PACKAGES for path in (root / name).rglob("*.py"))
    return " ".join([digest_files(sources), *map(importlib.metadata.version, _LIBRARIES)])
