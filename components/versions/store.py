"""Tells which version is in service, by the rule that `weft serve` follows."""

import logging
import os
import shlex
from typing import NamedTuple

from components.versions import claims, withdrawals
from components.versions.damage import Damage, changed_files, find_damage
from components.versions.layout import (
    GRAPH,
    folders,
    has_file,
    is_export,
    is_version,
    model_digest,
    model_files,
    numbers,
    read_if_valid,
    read_release,
    size,
)
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.release import Release
from schemas.errors import InputError, Problem
from schemas.patterns import why_unloadable

__all__ = [
    "GRAPH",
    "Service",
    "find_export",
    "folders",
    "in_service",
    "is_export",
    "model_digest",
    "model_files",
    "numbers",
    "read_release",
    "remedy",
    "servable",
    "size",
    "survey",
    "withdrawn",
]


class Service(NamedTuple):
    """The state of a folder of versions."""

    folder: str | None
    """The version that a server starts on, or None if none can be served."""
    damaged: dict[str, Damage]
    """By folder, highest first: the versions passed over, and `folder` if its manifests are bad."""

    @property
    def current(self) -> str | None:
        """The version in service or, if none can be served, the highest one that has a graph."""
        return self.folder or next(filter(is_export, self.damaged), None)

    @property
    def passed_over(self) -> list[str]:
        """The damaged versions that would otherwise be in service, highest first."""
        return [folder for folder in self.damaged if folder != self.folder]

    def describe(self, folder: str) -> str:
        """Returns a clause that says what is wrong with one of the damaged versions."""
        return f"version {os.path.basename(folder)} is damaged: {self.damaged[folder].cause}"


def servable(base: str) -> dict[int, str]:
    """Returns the folders in the order that a server tries them, without withdrawn versions.

    A folder that a push to an object store is still filling is left out too.
    """
    found = folders(base)
    for number in found.keys() & claims.unfinished(base).keys():
        if not is_export(found[number]):
            del found[number]
    withdrawn = withdrawals.withdrawn_numbers(found)
    return {number: found[number] for number in reversed(found) if number not in withdrawn}


def survey(base: str) -> Service:
    """Returns the version in service, and the damage to it and to the versions above it."""
    damaged = {}
    for folder in filter(is_version, servable(base).values()):
        if damage := find_damage(folder):
            damaged[folder] = damage
        if not damage or not damage.stops_serving:
            return Service(folder, damaged)
    return Service(None, damaged)


def in_service(base: str) -> str | None:
    """Returns the folder of the version in service.

    If every version is damaged, it returns the highest one that has a graph, so that no caller
    takes `base` for empty. `survey` tells the two cases apart.
    """
    return survey(base).current


def withdrawn(base: str, digest: str) -> int | None:
    """Returns the number of the withdrawn version whose files had this `model_digest`, or None."""
    for folder in reversed(folders(base).values()):
        if (release := read_release(folder)) and release.model_digest == digest:
            return withdrawals.find_withdrawn(base, folder)
    return None


def remedy(base: str) -> str:
    """Returns what to do about a damaged version, without a final full stop."""
    return (
        f"Restore its files, or go back to a sound version with `weft rollback {shlex.quote(base)}`"
    )


def find_export(model: str) -> tuple[str, ExportManifest]:
    """Returns the folder and the manifest of the model that a command or a spec names.

    Args:
        model: A version's folder, or the folder above it, which stands for the version in service.
            If a damaged version is passed over, the logger "weft" gets a warning.

    Raises:
        InputError: If there is no model, or it is damaged.
    """
    if reason := why_unloadable(model):
        raise InputError(Problem(f"{reason} Move the folder.", model))
    folder = _undamaged(model) if is_version(model) else _served_from(model)
    if not (manifest := read_if_valid(folder, ExportManifest)):
        state = "cannot be read" if has_file(folder, ExportManifest.file_name) else "is missing"
        message = f"is no export that this Weft can read: {ExportManifest.file_name} {state}."
        raise InputError(Problem(f"{message} Name a model that `weft run` pushed.", folder))
    return folder, manifest


def _undamaged(folder: str) -> str:
    # An export without checksums is checked when it is loaded.
    check = find_damage if has_file(folder, Release.file_name) else changed_files
    if damage := check(folder):
        message = f"is damaged: {damage.cause}. Restore its files, or name another version."
        raise InputError(Problem(message, folder))
    return folder


def _served_from(base: str) -> str:
    service = survey(base)
    causes = "; ".join(map(service.describe, service.damaged))
    if service.folder is None and causes:
        message = (
            f"holds no version that loads: {causes}. Restore the files, or run the spec again."
        )
        raise InputError(Problem(message, base))
    if service.folder is None:
        message = "holds no model. Name the folder that `weft run` pushed to, or a version in it."
        raise InputError(Problem(message, base))
    message = f"version {os.path.basename(service.folder)} is in service, and {causes}."
    if service.folder in service.damaged:
        raise InputError(Problem(f"{message} {remedy(base)}.", base))
    if causes:
        logging.getLogger("weft").warning("%s: %s %s.", base, message, remedy(base))
    return service.folder
