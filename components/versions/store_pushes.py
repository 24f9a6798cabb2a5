"""Publishes a version in an object store, which cannot rename a folder.

1. The files are uploaded to a hidden folder. Nearly all of a push's time is spent here.
2. A conditional write claims the number. Of pushes that race, exactly one succeeds.
3. The store copies the files to the numbered folder, the graph last.
4. `models.config` is pinned to it, and the upload is deleted.

A push that is killed before step 2 has changed nothing that a server reads. After it, any later
push can do steps 3 and 4 in its place, so there is no lock that could be left behind.
"""

import contextlib
import errno
import os
import uuid
from collections.abc import Callable

from components.versions import claims, layout, server_config
from schemas.artifacts.release import Release
from trainer.io import access, folders, storage
from trainer.io.stores import objects


def push(base: str, number: int, fill: Callable[[str], None]) -> bool:
    """Publishes what `fill` writes to a folder. Returns False if another run took the number."""
    name = uuid.uuid4().hex
    upload = claims.upload_folder(base, number, name)
    fill(upload)
    claim = f"{name} {len(objects.below(upload))}"
    # Looking before and after the write leaves little room for a race where conditions are ignored.
    if not claims.holder(base, number) and not folders.is_folder(os.path.join(base, str(number))):
        objects.write_if(claims.claim_file(base, number), claim.encode(), None)
    if claims.holder(base, number) != upload:
        folders.remove(upload)
        return False
    if not _finish(base, number, upload):
        raise FileNotFoundError(errno.ENOENT, "a file was deleted from its upload", upload)
    finish_all(base)
    return True


def finish_all(base: str) -> list[int]:
    """Finishes the pushes that have claimed a number, and deletes the uploads that lost theirs.

    Returns:
        The numbers of the versions that were unfinished. A local folder never has any.
    """
    finished = []
    for number, upload in reversed(claims.uploads(base)):
        holder = claims.holder(base, number)
        if holder == upload and claims.is_waiting(upload):
            finished += [number] * _finish(base, number, upload)
        elif holder:
            folders.remove(upload)
    return finished


def warnings(base: str) -> list[str]:
    """Returns what makes pushes to an object store less safe than they could be."""
    found = server_config.warnings(base)
    if not access.keeps_writers_apart(base):
        found.append(
            f"{access.endpoint(base)} ignores conditional writes, so two pushes at the same moment "
            "could overwrite each other. Push from one place at a time, or upgrade the server."
        )
    return found


def _finish(base: str, number: int, upload: str) -> bool:
    """Returns False, and gives the push up, if its upload has lost a file, as to a lifecycle rule.

    It is safe for several runs to do this at once, since they copy the same bytes.
    """
    version = os.path.join(base, str(number))

    def copy(name: str) -> None:
        storage.copy_file(os.path.join(upload, name), os.path.join(version, name))

    last = [Release.file_name, layout.GRAPH]
    names = objects.below(upload)
    if len(names) >= claims.file_count(base, number) and not layout.is_export(version):
        # Another run may finish first, and delete the upload.
        with contextlib.suppress(FileNotFoundError):
            objects.each(copy, [name for name in names if name not in last])
            for name in (name for name in last if name in names):
                copy(name)
    if is_whole := layout.is_export(version):
        server_config.pin(base, number)
    folders.remove_file(os.path.join(upload, layout.GRAPH))
    folders.remove(upload)
    return is_whole
