"""Digests of a step's output, by which a later run tells that its cached copy is still whole.

TFX checks only that the folder exists. A seal lies beside its folder, and its time is that of the
folder's last use. Object stores check their own files, so a URI has none.
"""

import json
from pathlib import Path

from schemas.section import is_uri
from trainer.digests import digest_file

SUFFIX = ".seal"


def seal_of(folder: str | Path) -> Path:
    return Path(f"{folder}{SUFFIX}")


def seal(folder: str, is_new: bool) -> None:
    """Notes that a run has used the folder."""
    if is_uri(folder):
        return
    if not is_new:
        seal_of(folder).touch()
        return
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    digests = {str(path.relative_to(folder)): digest_file(str(path)) for path in files}
    seal_of(folder).write_text(json.dumps(digests))


def is_whole(folder: str) -> bool:
    if is_uri(folder):
        return True
    try:
        digests = json.loads(seal_of(folder).read_text())
        return all(digest_file(f"{folder}/{name}") == own for name, own in digests.items())
    except (OSError, ValueError):
        return False
