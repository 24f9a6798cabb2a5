"""Content hashes, which decide what is cached and what is pushed."""

import functools
import hashlib
import importlib.metadata
import os
from collections.abc import Iterable
from pathlib import Path

from schemas.tasks.base import TaskOptions
from trainer.io import source_files, storage
from trainer.io.stores import objects

_LIBRARIES = ("tfx", "tensorflow", "tensorflow-text", "keras", "tokenizers")
"""The libraries whose versions are part of every code digest."""
_DISTRIBUTIONS = {"google": "protobuf", "sklearn": "scikit-learn", "yaml": "pyyaml"}
"""The names under which libraries are installed, where those differ from their import names."""


def digest_files(paths: Iterable[str]) -> str:
    """Returns a digest of the files' base names and bytes. Their sizes and times do not count."""
    whole = hashlib.sha256()
    for path in paths:
        whole.update(os.fsencode(f"{os.path.basename(path)}\0{digest_file(path)}"))
    return whole.hexdigest()


def digest_file(path: str) -> str:
    """Returns the SHA-256 of a file's bytes."""
    if storage.is_object(path):
        return _digest_object(path, objects.stat(path))
    return _digest_bytes(path)


@functools.lru_cache(maxsize=4096)
def _digest_object(uri: str, entry: object) -> str:
    """Downloads an object only once while it stays the same. A run checks a version many times."""
    return _digest_bytes(uri)


def _digest_bytes(path: str) -> str:
    digest = hashlib.sha256()
    with storage.open_file(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def code_digest(*modules: str, task: TaskOptions | None = None) -> str:
    """Identifies the code that some modules can run.

    Args:
        *modules: Dotted module names. Without any, the digest covers all code that steps run.
        task: The task that the modules run with. Its code counts if they load it.

    Returns:
        A digest of the source files, followed by the libraries' versions, separated by spaces.
    """
    if modules:
        files = source_files.of_modules(modules, task)
        imported = sorted(source_files.libraries(files) - {*_LIBRARIES})
    else:
        files = {path for name in source_files.PACKAGES for path in source_files.of_package(name)}
        imported = []
    # A user's module can be edited and loaded again within one process, so it is read each time.
    theirs = source_files.of_own_task(task) if task else []
    lines = [
        f"{path.name} {digest_file(str(path)) if path in theirs else _digest_source(path)}"
        for path in sorted(files, key=lambda path: (path in theirs, str(path)))
    ]
    whole = hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()
    return " ".join([whole, *map(_version, [*_LIBRARIES, *imported])])


@functools.cache
def _digest_source(path: Path) -> str:
    """Reads a file of Weft once in a process, as Python does."""
    return digest_file(str(path))


@functools.cache
def _version(library: str) -> str:
    try:
        return importlib.metadata.version(_DISTRIBUTIONS.get(library, library))
    except importlib.metadata.PackageNotFoundError:
        return "-"  # It is optional, or part of another distribution.
