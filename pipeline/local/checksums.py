"""Checksums of a step's output, which tell a later run whether the cached copy is still intact.

TFX checks only that the folder exists. The checksums are in a file beside the folder, whose
modification time is that of the folder's last use. An object store checks its own files, so there
the file holds only their sizes and tags, which show what a lifecycle rule has deleted.
"""

import json
from pathlib import Path

from schemas.sections.base import is_uri
from trainer.io import storage
from trainer.io.digests import digest_file
from trainer.io.stores import objects

SUFFIX = ".seal"


def checksum_file(folder: str | Path) -> Path:
    """Returns the path of the file that holds a folder's checksums."""
    return Path(f"{folder}{SUFFIX}")


def record_use(folder: str, is_new: bool) -> None:
    """Notes that a run has used the folder, and writes its checksums if it is new."""
    if is_uri(folder):
        if is_new:
            storage.write_text(folder + SUFFIX, json.dumps(_listed(folder)))
        return
    if not is_new:
        checksum_file(folder).touch()
        return
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    digests = {str(path.relative_to(folder)): digest_file(str(path)) for path in files}
    checksum_file(folder).write_text(json.dumps(digests))


def is_intact(folder: str) -> bool:
    """Returns whether the folder has checksums and its files still match them."""
    try:
        if is_uri(folder):
            return (
                json.loads(storage.read_bytes(folder + SUFFIX)).items() <= _listed(folder).items()
            )
        digests = json.loads(checksum_file(folder).read_text())
        return all(digest_file(f"{folder}/{name}") == own for name, own in digests.items())
    except (OSError, ValueError):
        return False


def _listed(folder: str) -> dict[str, str]:
    return {name: f"{own.size} {own.tag}" for name, own in objects.below(folder).items()}
