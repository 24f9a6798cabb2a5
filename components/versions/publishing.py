"""Puts a version into service atomically, by a push or by a rollback."""

import contextlib
import datetime
import functools
import itertools
import logging
import os
import pathlib
import shutil
import time
import uuid
from collections.abc import Callable, Mapping

from components.versions import (
    claims,
    identity,
    layout,
    server_config,
    store,
    store_pushes,
    withdrawals,
)
from components.versions.damage import changed_files, find_damage
from components.versions.server_config import model_name
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.release import WARMUP_FILE, Release, Rollback
from schemas.errors import InputError, Problem, RunError, listing
from schemas.sections.base import is_uri
from trainer.io import storage
from trainer.io.folders import for_each

__all__ = ["model_name", "now", "onnx_warnings", "publish", "roll_back"]

_STAGED = ".staged-"
_ABANDONED_AFTER = 24 * 3600


def publish(export: str, base: str, extras: Mapping[str, bytes], replaces: str | None) -> str:
    """Copies an export to the next number, and returns that folder.

    Args:
        export: The folder of a SavedModel.
        base: The folder of versions.
        extras: Further files for the version, by relative path.
        replaces: The version that the caller found in service, or None if there was none.

    Raises:
        RunError: If `replaces` is no longer in service, or a file cannot be written.
    """
    # The number is chosen before the survey, so that no push can slip in between them unseen.
    number = _next_number(base)
    store_pushes.finish_all(base)
    service = store.survey(base)
    if replaces not in (service.folder, service.current) or not _put(export, base, extras, number):
        raise RunError(
            f"Another version went into service in {base} meanwhile, and this model has not been "
            "compared with it. Nothing was pushed. Run again: the training is cached."
        )
    return os.path.join(base, str(number))


def _next_number(base: str) -> int:
    return max([claims.highest(base), *store.numbers(base)]) + 1


def _put(export: str, base: str, extras: Mapping[str, bytes], number: int) -> bool:
    """Makes an export the version `number`. Returns False if another run took that number."""
    fill = functools.partial(_copy, export, extras=extras)
    try:
        if is_uri(base):
            return store_pushes.push(base, number, fill)
        server_config.write_local(base)
        is_ours = _through_staging(os.path.join(base, str(number)), fill)
    except OSError as error:
        message = f"Nothing was pushed to {base}: {error.strerror or error}. Fix that, and rerun."
        raise RunError(message) from error
    if is_ours:
        server_config.pin_local(base, number)
    return is_ours


def roll_back(base: str, number: int | None) -> tuple[str, int]:
    """Publishes an earlier version again, and withdraws the versions that came after it.

    The logger "weft" gets a warning if that takes an ONNX model out of service.

    Args:
        base: The folder of versions.
        number: The version to restore. By default it is the last one before the newest that is
            neither damaged nor withdrawn, so a second rollback goes further back.

    Returns:
        The new version's folder, and the number of the version that it repeats.

    Raises:
        InputError: If there is no such version, or it is damaged or already in service.
        RunError: If another version went into service meanwhile, or a file cannot be written.
    """
    if resumed := _resumed_rollback(base, number):
        return resumed
    # The number is chosen first, so that every version below it is seen, and can be withdrawn.
    ours = _next_number(base)
    unfinished = claims.unfinished(base)
    found = layout.folders(base)
    are_versions = for_each(layout.is_version, found.values())
    folders = dict(itertools.compress(found.items(), are_versions))
    if not folders:
        raise InputError(Problem("holds no version. Name the folder that was pushed to.", base))
    service = store.survey(base)
    if number is None:
        number = _previous(base, folders, service)
    elif number not in folders:
        message = f"has no version {number}. It has: {listing(map(str, folders))}."
        raise InputError(Problem(message, base))
    elif cause := _why_not_restored(folders[number], service):
        raise InputError(Problem(f"is damaged: {cause}. Choose another version.", folders[number]))
    source, newest = folders[number], _newest(folders, service)
    is_sound = newest == service.current and not changed_files(newest)
    if is_sound and identity.is_same_model(source, newest):
        raise InputError(Problem(f"already serves the model of version {number}.", base))

    restores = withdrawals.origin(number, source)
    pushed = folders | unfinished
    withdrawn = withdrawals.skipped(pushed, restores, ours)
    weights = {n: identity.weights_digest(pushed[n]) for n in withdrawn}
    extras = {Rollback.file_name: Rollback(restores=restores, withdraws=weights).as_json().encode()}
    if release := layout.read_release(source):
        changes = {
            "pushed_at": now(),
            "restores": restores,
            "weights_digest": identity.weights_digest(source),
            "files": release.files or layout.checksums(source),
        }
        extras[Release.file_name] = release.model_copy(update=changes).as_json().encode()
    if storage.exists(warmup := os.path.join(source, WARMUP_FILE)):
        extras[WARMUP_FILE] = storage.read_bytes(warmup)
    # A push that has finished meanwhile has deleted the upload from which its weights were read.
    if claims.unfinished(base) != unfinished or not _put(source, base, extras, ours):
        raise RunError(
            f"Another version went into service in {base} meanwhile. Nothing was rolled back. See "
            "`weft versions`, and name the version to restore."
        )
    version = os.path.join(base, str(ours))
    for warning in onnx_warnings(service.current, version):
        logging.getLogger("weft").warning("%s", warning)
    return version, number


def _resumed_rollback(base: str, asked: int | None) -> tuple[str, int] | None:
    """Finishes an interrupted rollback. Repeating its command must not go further back."""
    unfinished = claims.unfinished(base)
    if not unfinished or (last := max(unfinished)) < claims.highest(base):
        return None
    record = layout.read_if_valid(unfinished[last], Rollback)
    if not record or asked not in (None, record.restores):
        return None
    store_pushes.finish_all(base)
    version = os.path.join(base, str(last))
    return (version, record.restores) if layout.is_export(version) else None


def onnx_warnings(replaced: str | None, version: str) -> list[str]:
    """Warns if a new version lacks the ONNX model that a running server may depend on."""

    def has_onnx(folder: str) -> bool:
        manifest = layout.read_if_valid(folder, ExportManifest)
        return bool(manifest and manifest.onnx)

    if not replaced or not has_onnx(replaced) or has_onnx(version):
        return []
    return [
        f"Version {os.path.basename(version)} has no ONNX model, unlike version "
        f"{os.path.basename(replaced)}. A server with --engine onnx cannot load it, and answers "
        "from an older version until it is restarted without that flag."
    ]


def _newest(folders: Mapping[int, str], service: store.Service) -> str:
    """Returns the version to roll back from: the one in service, or a damaged push above it."""
    pushed = (folder for folder in service.damaged if layout.has_file(folder, Release.file_name))
    return next(pushed, service.current or folders[max(folders)])


def _previous(base: str, folders: Mapping[int, str], service: store.Service) -> int:
    newest = _newest(folders, service)
    first = withdrawals.origin(int(os.path.basename(newest)), newest)
    notes = []
    for number, folder in store.servable(base).items():
        # A damaged rollback is made again from a sound copy, and does not go further back.
        is_copy = newest in service.damaged and withdrawals.origin(number, folder) == first
        if number in folders and folder != newest and (number < first or is_copy):
            if not (cause := _why_not_restored(folder, service)):
                return number
            notes.append(f" Version {number} is damaged: {cause}.")
    message = f"has no earlier version to go back to. It has: {listing(map(str, folders))}."
    raise InputError(Problem(message + "".join(notes), base))


def _why_not_restored(folder: str, service: store.Service) -> str | None:
    # While nothing is served, restoring a version that Weft cannot vouch for loses nothing.
    damage = (find_damage if service.folder else changed_files)(folder)
    return damage.cause if damage else None


def now() -> str:
    """Returns the current UTC time in ISO format."""
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


def _copy(export: str, target: str, extras: Mapping[str, bytes]) -> None:
    for name, content in extras.items():
        with storage.create_file(os.path.join(target, name)) as file:
            file.write(content)
    for name in store.model_files(export):
        storage.copy_file(os.path.join(export, name), os.path.join(target, name))


def _through_staging(version: str, fill: Callable[[str], None]) -> bool:
    """Fills a hidden folder and renames it. Returns False if another run took the number."""
    base = pathlib.Path(version).parent
    for left in base.glob(f"{_STAGED}*"):
        # A killed run leaves its folder behind.
        with contextlib.suppress(FileNotFoundError):
            if left.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                shutil.rmtree(left, ignore_errors=True)
    staged = base / f"{_STAGED}{uuid.uuid4().hex}"
    try:
        fill(str(staged))
        for path in (*staged.rglob("*"), staged):
            _sync(path)
        try:
            staged.rename(version)
        except OSError:
            if os.path.exists(version):
                return False
            raise
        _sync(base)
        return True
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _sync(path: pathlib.Path) -> None:
    """Flushes to disk, so that a power cut cannot leave a version with unwritten files."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
