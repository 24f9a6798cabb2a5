"""Finds the version that a candidate has to be compared with."""

from components.base.task_source import load_export
from components.versions import identity, store
from components.versions.damage import find_damage
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import Baseline
from schemas.errors import StoreError, listing
from schemas.roles import Role
from schemas.tasks.search_index import IndexOptions, has_index
from trainer.io import storage
from trainer.io.exported import load_failure


def find_baseline(base: str, candidate: str) -> Baseline | None:
    """Returns the version that the gate compares a candidate with, or None if there is none.

    That is the version in service. If the candidate itself is in service, it is the version that
    the candidate was judged against at its push, so that a rerun comes to the same verdict. A
    damaged version comes with an `obstacle`, which makes the gate refuse.

    Args:
        base: The folder of versions.
        candidate: The folder of the candidate's SavedModel.
    """
    service = store.survey(base)
    folder = service.folder or next(iter(service.damaged), None)
    if folder is None:
        return None
    if damage := service.damaged.get(folder):
        is_lost = service.folder is None
        if is_lost and identity.weights_digest(folder) == identity.weights_digest(candidate):
            # Pushing its weights again repairs it. The Pusher compares with its recorded score.
            return None
        remedy = "Restore its files" if is_lost else store.remedy(base)
        reason = f"is damaged: {damage.cause}. {remedy}"
        return Baseline(folder=folder, digest=store.model_digest(folder), obstacle=reason)
    if identity.is_same_model(folder, candidate):
        release = store.read_release(folder)
        earlier = release and release.baseline
        folder = store.folders(base).get(earlier) if earlier else None
        if folder is None or find_damage(folder):
            return None
    digest = store.model_digest(folder)
    return Baseline(folder=folder, digest=digest, obstacle=obstacle(folder, candidate))


def allowed_shrink(base: str, baseline: Baseline | None, task: object) -> float | None:
    """Returns the `max_shrink` that let a candidate into service, if that is more than `task`'s.

    A user raises it for one run. A rerun must not then refuse the version that is being served.
    """
    if not (baseline and isinstance(task, IndexOptions) and task.index) or baseline.obstacle:
        return None
    if (served := store.survey(base).folder) in (None, baseline.folder):
        return None
    pushed = storage.read_manifest(str(served), ExportManifest).task
    allowed = pushed.max_shrink if isinstance(pushed, IndexOptions) else 0
    return allowed if allowed > task.max_shrink else None


def obstacle(baseline: str, candidate: str) -> str | None:
    """Returns why two exports cannot be compared, in words that follow "version 3", or None."""
    ours = storage.read_manifest(candidate, ExportManifest)
    try:
        theirs = storage.read_manifest(baseline, ExportManifest)
        load_export(baseline)
    except StoreError:
        raise
    except Exception as error:
        # TensorFlow and protobuf raise many kinds of error for a damaged model.
        return f"cannot be loaded as a model of Weft ({load_failure(error)})"
    if theirs.task.type != ours.task.type:
        return f"is a {theirs.task.type} model, not a {ours.task.type} one"
    if theirs.index and not has_index(ours.task):
        return "answers `search`, which this one cannot without task.index: true"
    for name in sorted({*ours.yardstick, *theirs.yardstick}):
        if theirs.yardstick.get(name) != ours.yardstick.get(name):
            return f"has another {name}, so its metrics are on another scale"
    before, now = (list(map(_described, item.inputs)) for item in (theirs, ours))
    return None if before == now else f"takes {listing(before)}, where this takes {listing(now)}"


def _described(role: Role) -> str:
    return f"{role.name} of {' × '.join(map(str, role.shape))}" if role.shape else role.name
