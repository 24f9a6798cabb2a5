"""Finds the version that a candidate has to be compared with."""

from components.base.task_source import load_export
from components.versions import store
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import Baseline
from schemas.errors import listing
from schemas.roles import Role
from trainer.io import storage


def find_baseline(base: str, candidate: str) -> Baseline | None:
    """Gives the version in service.

    If that is the candidate itself, it gives what the candidate was judged against when it was
    pushed, so that a rerun comes to the same verdict.
    """
    folder = store.in_service(base)
    if folder and store.model_digest(folder) == store.model_digest(candidate):
        release = store.read_release(folder)
        earlier = release and release.baseline
        folder = store.folders(base).get(earlier) if earlier else None
    if folder is None or not store.is_export(folder):
        return None
    digest = store.model_digest(folder)
    return Baseline(folder=folder, digest=digest, obstacle=obstacle(folder, candidate))


def obstacle(baseline: str, candidate: str) -> str | None:
    """Says why the two cannot answer the same requests, in words that follow "version 3"."""
    ours = storage.read_manifest(candidate, ExportManifest)
    try:
        theirs = storage.read_manifest(baseline, ExportManifest)
        load_export(baseline)
    except Exception as error:
        # TensorFlow and protobuf raise many kinds of error for a damaged model.
        return f"cannot be loaded as a model of Weft ({type(error).__name__})"
    if theirs.task.type != ours.task.type:
        return f"is a {theirs.task.type} model, not a {ours.task.type} one"
    for name in sorted({*ours.yardstick, *theirs.yardstick}):
        if theirs.yardstick.get(name) != ours.yardstick.get(name):
            return f"has another {name}, so its metrics are on another scale"
    before, now = (list(map(_described, item.inputs)) for item in (theirs, ours))
    return None if before == now else f"takes {listing(before)}, where this takes {listing(now)}"


def _described(role: Role) -> str:
    return f"{role.name} of {' × '.join(map(str, role.shape))}" if role.shape else role.name
