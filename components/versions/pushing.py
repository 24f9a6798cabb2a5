"""Decides what becomes of a model that the gate has judged: refused, in service, or published."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from components.versions import (
    identity,
    layout,
    publishing,
    server_config,
    store,
    store_pushes,
    withdrawals,
)
from components.versions.damage import changed_files
from schemas.artifacts.manifests import Check, Verdict
from schemas.artifacts.release import Release
from schemas.sections.base import is_uri
from schemas.tasks.base import Better

_ROUNDING = 1e-6


class Pushed(NamedTuple):
    """The outcome of `push`."""

    version: str | None
    """The folder that holds the model, or None if it was refused or held back."""
    is_new: bool
    verdict: Verdict
    warnings: list[str]


def push(
    export: str,
    base: str,
    release: Release,
    main_metric: tuple[str, Better],
    extras: Mapping[str, bytes] | None = None,
    is_enabled: bool = True,
) -> Pushed:
    """Publishes a model as the next version, unless it is refused or already in service.

    Args:
        export: The folder of the candidate's SavedModel.
        base: The folder of versions.
        release: The candidate's manifest, with the gate's `checks` and the `baseline` that it was
            judged against. Its checksums are filled in here.
        main_metric: The name and direction of the metric by which the candidate must match a
            damaged version, whose recorded score is all that is left to compare with.
        extras: Further files for the version, by relative path.
        is_enabled: If false, every check is made but nothing is published.

    Returns:
        The version that holds the model, if any, and the verdict with this function's own checks.

    Raises:
        RunError: If another version went into service meanwhile, or a file cannot be written.
    """
    is_remote = is_enabled and is_uri(base)
    finished = store_pushes.finish_all(base) if is_remote else []
    service = store.survey(base)
    current = service.folder
    is_served = bool(
        current and current not in service.damaged and identity.is_same_model(current, export)
    )
    checks = list(release.checks)
    if not is_served:
        checks += _withdrawal_checks(base, export)
        checks += _damage_checks(base, service, release, main_metric)
    warnings = [f"In {base}, {service.describe(folder)}." for folder in service.passed_over]
    warnings += _split_warnings(current, release)
    warnings += [f"The unfinished push of version {own} has been finished." for own in finished]
    verdict = Verdict.of(checks)
    if is_remote and is_served and verdict.blessed:
        # The file may have been deleted, or may name a version that has been.
        server_config.pin(base, int(os.path.basename(str(current))))
    if not verdict.blessed or is_served or not is_enabled:
        return Pushed(current if verdict.blessed and is_served else None, False, verdict, warnings)

    checksums = {
        "model_digest": layout.model_digest(export),
        "weights_digest": identity.weights_digest(export),
        "files": layout.checksums(export),
    }
    manifest = release.model_copy(update={**checksums, "checks": checks})
    files = {**(extras or {}), Release.file_name: manifest.as_json().encode()}
    replaces = None if release.baseline is None else layout.folders(base).get(release.baseline)
    version = publishing.publish(export, base, files, replaces)
    warnings += store_pushes.warnings(base) if is_remote else []
    return Pushed(version, True, verdict, warnings + publishing.onnx_warnings(current, version))


def _split_warnings(current: str | None, release: Release) -> list[str]:
    """Warns if the eval rows are chosen in another way than those of the version in service."""
    served = layout.read_release(current) if current else None
    is_share = isinstance(release.spec.get("data", {}).get("eval"), float)
    if not served or not is_share or served.split_by == release.split_by:
        return []
    ways = {"row": "row by row", "inputs": "by a hash of the inputs"}
    cause = "repeat a few combinations" if release.split_by == "row" else "have become more varied"
    name = f"version {os.path.basename(str(current))}"
    return [
        f"The table is now split {ways[release.split_by]}, since its inputs {cause}. For {name} it "
        f"was split {ways[served.split_by]}, so rows have moved from train into eval. That "
        f"flatters {name} in this comparison, and any model that starts or learns from it. To keep "
        "the eval rows fixed, give data.eval a file."
    ]


def _withdrawal_checks(base: str, export: str) -> list[Check]:
    if (number := withdrawals.find_withdrawn(base, export)) is None:
        return []
    folder = layout.folders(base).get(number)
    remedy = "To serve it again, name that version to `weft rollback`"
    if folder is None or changed_files(folder):
        remedy = "That version is gone or damaged, so train another, as with a new train.seed"
    reason = f"this model was version {number}, which was rolled back. {remedy}"
    return [Check(passed=False, reason=reason)]


def _damage_checks(
    base: str, service: store.Service, release: Release, main_metric: tuple[str, Better]
) -> list[Check]:
    """Keeps damage from lowering the bar: a running server may still hold the damaged version."""
    (metric, better), checks = main_metric, []
    standing_in = layout.read_release(service.folder) if service.folder else None
    for folder in service.passed_over:
        recorded = layout.read_release(folder)
        if recorded is None and not layout.has_file(folder, Release.file_name):
            continue  # Weft did not push it.
        if recorded and standing_in and recorded.model_digest == standing_in.model_digest:
            continue  # The gate has compared with a sound copy.
        ours, theirs = release.metrics.get(metric), recorded and recorded.metrics.get(metric)
        reason = f"{service.describe(folder)}, so it cannot be scored"
        if ours is None or not isinstance(theirs, float):
            passed = False
        else:
            passed = (ours - theirs) * (1 if better == "higher" else -1) >= -_ROUNDING
            reason += f". Its recorded {metric} is {theirs:.4f}, and this model's is {ours:.4f}"
        if not passed:
            reason += f". {store.remedy(base)}, or move {os.path.basename(folder)}/ away"
        checks.append(Check(passed=passed, reason=reason))
        break
    return checks
