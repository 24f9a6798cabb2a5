"""Finds out whether a version's files are still as they were pushed, and if not, what changed."""

import os
from typing import NamedTuple

from google.protobuf.message import DecodeError
from pydantic import ValidationError

from components.versions import layout
from schemas.artifacts.manifests import ExportManifest, Manifest
from schemas.artifacts.release import Release
from schemas.errors import StoreError
from trainer.io import storage
from trainer.io.digests import digest_file, digest_files
from trainer.io.warmup_file import read_logs

_EXTRA = "assets.extra/"
_EARLY_FILES = (layout.GRAPH, "variables/", "assets/", f"{_EXTRA}weft.", f"{_EXTRA}encoder.")


class Damage(NamedTuple):
    """What is wrong with a version."""

    cause: str
    """A clause such as "saved_model.pb is missing"."""
    stops_serving: bool
    """Whether a server passes the version over. It needs no manifest, for one."""


def find_damage(folder: str) -> Damage | None:
    """Returns what is wrong with a version, or None if it is sound.

    A pushed version whose checksums hold is not loaded. Any other is, as a server would load it.
    """
    found = changed_files(folder)
    if found and found.stops_serving:
        return found
    is_vouched_for = not found and layout.read_release(folder) is not None
    if failure := _load_failure(folder, loads=not is_vouched_for):
        cause = f"it does not load ({failure})"
        return Damage(f"{found.cause}, and {cause}" if found else cause, stops_serving=True)
    return found


def changed_files(folder: str) -> Damage | None:
    """Returns the damage that shows without loading the model, from checksums and manifests."""
    if not layout.is_export(folder):
        return Damage(f"{layout.GRAPH} is missing", stops_serving=True)
    release = layout.read_release(folder)
    if release is None:
        cause = _unreadable(folder, Release) or _unreadable(folder, ExportManifest)
        return Damage(cause, stops_serving=False) if cause else None
    # The files that a server reads come first.
    for name in sorted(release.files, key=lambda name: name.startswith(_EXTRA)):
        if not layout.has_file(folder, name):
            return Damage(f"{name} is missing", not name.startswith(_EXTRA))
        if digest_file(os.path.join(folder, name)) != release.files[name]:
            return Damage(f"{name} has changed since it was pushed", not name.startswith(_EXTRA))
    if release.files or _matches_single_checksum(folder, release):
        return None
    if not layout.has_file(folder, ExportManifest.file_name):
        return Damage(f"{ExportManifest.file_name} is missing", stops_serving=False)
    cause = _unreadable(folder, ExportManifest) or "a file has changed since it was pushed"
    return Damage(cause, stops_serving=False)


def _matches_single_checksum(folder: str, release: Release) -> bool:
    """Checks an early release, which has one checksum for all files. Added files do no harm."""
    names = (name for name in layout.model_files(folder) if name.startswith(_EARLY_FILES))
    exported = digest_files(os.path.join(folder, name) for name in names)
    return exported == release.model_digest or layout.model_digest(folder) == release.model_digest


def _unreadable(folder: str, kind: type[Manifest]) -> str | None:
    if not layout.has_file(folder, kind.file_name):
        return None
    try:
        storage.read_manifest(folder, kind)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{kind.file_name} cannot be read ({reason})"
    except (OSError, AttributeError):
        return f"{kind.file_name} cannot be read"
    return None


def _load_failure(folder: str, loads: bool) -> str | None:
    """Returns why the warm-up file cannot be read or, with `loads`, why the model fails on it."""
    try:
        logs = read_logs(folder)
    except (ValueError, OSError, DecodeError) as error:
        return str(error)
    if not loads:
        return None
    import tensorflow as tf

    from trainer.io.exported import Exported, load_failure

    try:
        model = Exported(folder)
        for request in (log.predict_log.request for log in logs if log.HasField("predict_log")):
            columns = {name: tf.make_ndarray(values) for name, values in request.inputs.items()}
            model.answer(columns, request.model_spec.signature_name or "serving_default")
    except StoreError:
        raise
    except Exception as error:  # TensorFlow and protobuf raise many kinds for a damaged model
        return load_failure(error)
    return None
