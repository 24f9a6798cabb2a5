"""Checksums of a step's output, which tell a later run whether the cached copy is still intact.

TFX checks only that the folder exists. The checksums are in a file beside the folder, whose
modification time is that of the folder's last use. Object stores check their own files, so an
output at a URI has no checksums.
"""

import json
from pathlib import Path

from schemas.sections.base import is_uri
from trainer.io.digests import digest_file

SUFFIX = ".seal"


def checksum_file(folder: str | Path) -> Path:
    """Returns the path of the file that holds a folder's checksums."""
    return Path(f"{folder}{SUFFIX}")


def record_use(folder: str, is_new: bool) -> None:
    """Notes that a run has used the folder, and writes its checksums if it is new."""
    if is_uri(folder):
        return
    if not is_new:
        checksum_file(folder).touch()
        return
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    digests = {str(path.relative_to(folder)): digest_file(str(path)) for path in files}
    checksum_file(folder).write_text(json.dumps(digests))


def is_intact(folder: str) -> bool:
    """Returns whether the folder has checksums and its files still match them."""
    if is_uri(folder):
        return True
    try:
        digests = json.loads(checksum_file(folder).read_text())
        return all(digest_file(f"{folder}/{name}") == own for name, own in digests.items())
    except (OSError, ValueError):
        return False
