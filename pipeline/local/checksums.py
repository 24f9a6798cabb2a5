"""Digests of a step's output, by which a later run tells that its cached copy is still whole.

TFX checks only that the folder exists. A seal lies beside its folder, and its time is that of the
folder's last use. Object stores check their own files, so a URI has none.
"""

import json
from pathlib import Path

from schemas.sections.base import is_uri
from trainer.io.digests import digest_file

SUFFIX = ".seal"


def checksum_file(folder: str | Path) -> Path:
    return Path(f"{folder}{SUFFIX}")


def record_use(folder: str, is_new: bool) -> None:
    """Notes that a run has used the folder."""
    if is_uri(folder):
        return
    if not is_new:
        checksum_file(folder).touch()
        return
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    digests = {str(path.relative_to(folder)): digest_file(str(path)) for path in files}
    checksum_file(folder).write_text(json.dumps(digests))


def is_intact(folder: str) -> bool:
    if is_uri(folder):
        return True
    try:
        digests = json.loads(checksum_file(folder).read_text())
        return all(digest_file(f"{folder}/{name}") == own for name, own in digests.items())
    except (OSError, ValueError):
        return False
