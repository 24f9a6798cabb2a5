"""Puts a version into service, whole or not at all."""

import contextlib
import datetime
import os
import pathlib
import shutil
import time
import uuid
from collections.abc import Callable, Mapping

from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from components.versions import store
from schemas.artifacts.release import WARMUP_FILE, Release
from schemas.errors import InputError, Problem, RunError, listing
from schemas.sections.base import is_uri
from trainer.io import storage

_STAGED = ".staged-"
_ABANDONED_AFTER = 24 * 3600


def publish(export: str, base: str, extras: Mapping[str, bytes], replaces: str | None) -> str:
    """Gives the new version's folder. It is refused unless `replaces` is still in service."""
    number = max(store.numbers(base), default=0) + 1
    version = os.path.join(base, str(number))
    if store.in_service(base) != replaces:
        raise _overtaken(base)
    try:
        _write_config(base)
        if is_uri(base):
            _copy(export, version, extras)
        elif not _through_staging(version, lambda staged: _copy(export, staged, extras)):
            raise _overtaken(base)
    except OSError as error:
        message = f"Nothing was pushed to {base}: {error.strerror or error}. Mend that, and rerun."
        raise RunError(message) from error
    return version


def roll_back(base: str, number: int | None) -> tuple[str, int]:
    """Publishes an earlier version again, by default the one before that in service.

    Gives the new folder, and the number of the version that it repeats.
    """
    folders = store.folders(base)
    whole = [n for n, folder in folders.items() if store.is_export(folder)]
    if not whole:
        raise InputError(Problem("holds no version. Name the folder that was pushed to.", base))
    current = folders[whole[-1]]
    if number is None:
        # A second rollback goes further back, and does not undo the first.
        release = store.read_release(current)
        origin = (release and release.restores) or whole[-1]
        number = max((n for n in whole if n < origin), default=None)
    if number not in whole:
        wanted = "earlier version" if number is None else f"version {number}"
        raise InputError(Problem(f"has no {wanted}. It has: {listing(map(str, whole))}.", base))
    source, digest = folders[number], store.model_digest(folders[number])
    release, extras = store.read_release(source), {}
    if release and digest != release.model_digest:
        raise InputError(Problem("has changed since it was pushed. Choose another.", source))
    if digest == store.model_digest(current):
        raise InputError(Problem(f"already serves the model of version {number}.", base))
    if release:
        changes = {"pushed_at": now(), "restores": release.restores or number}
        extras[Release.file_name] = release.model_copy(update=changes).as_json().encode()
    if storage.exists(warmup := os.path.join(source, WARMUP_FILE)):
        extras[WARMUP_FILE] = storage.read_bytes(warmup)
    return publish(source, base, extras, current), number


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


def model_name(base: str) -> str:
    return os.path.basename(base.rstrip("/"))


def _copy(export: str, target: str, extras: Mapping[str, bytes]) -> None:
    """Object stores cannot rename a folder, but a server loads nothing without the graph."""
    for name, content in extras.items():
        with storage.create_file(os.path.join(target, name)) as file:
            file.write(content)
    for name in sorted(store.model_files(export), key=lambda name: name == store.GRAPH):
        storage.copy_file(os.path.join(export, name), os.path.join(target, name))


def _through_staging(version: str, fill: Callable[[str], None]) -> bool:
    """Gives False if another run took the number first."""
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
    """Without it, a power cut could leave the new name on files that were never written."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_config(base: str) -> None:
    """An existing file may hold the user's own version policy, and is left as it is."""
    path = os.path.join(base, "models.config")
    if storage.exists(path):
        return
    config = model_server_config_pb2.ModelServerConfig()
    absolute = base if is_uri(base) else os.path.abspath(base)
    config.model_config_list.config.add(
        name=model_name(absolute), base_path=absolute, model_platform="tensorflow"
    )
    staged = path if is_uri(base) else f"{path}.{uuid.uuid4().hex}"
    try:
        storage.write_text(staged, text_format.MessageToString(config, as_utf8=True))
        if staged != path:
            os.replace(staged, path)
    finally:
        if staged != path:
            pathlib.Path(staged).unlink(missing_ok=True)


def _overtaken(base: str) -> RunError:
    return RunError(
        f"Another version went into service in {base} meanwhile, and this model has not been "
        "compared with it. Nothing was pushed. Run again: the training is cached."
    )
