"""Detects that a run would only repeat the last one, without the seconds that importing TFX takes.

The spec, code and input files must be the same, the outputs intact, and the last run's model still
in service. Otherwise TFX runs, and consults its own cache for each step.
"""

import os
import site
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from components.data import fingerprints
from pipeline.local import checksums
from pipeline.local.outcome import Outcome, StepRun
from pipeline.local.workdir import Workdir
from schemas.artifacts.manifests import Manifest
from schemas.errors import InputError
from schemas.sections.base import is_uri
from schemas.sections.workers import Workers
from schemas.spec.root import Spec
from schemas.steps.data import EncoderImportConfig, ExampleGenConfig, VectorImportConfig
from schemas.tasks import own
from trainer.io import storage
from trainer.io.digests import code_digest, digest_files

_READ_FILES: dict[str, tuple[type[BaseModel], Callable[[Any], str]]] = {
    "ExampleGen": (ExampleGenConfig, fingerprints.of_data),
    "EncoderImport": (EncoderImportConfig, fingerprints.of_encoder),
    "MinerImport": (EncoderImportConfig, fingerprints.of_encoder),
    "RerankerImport": (EncoderImportConfig, fingerprints.of_encoder),
    "VectorImport": (VectorImportConfig, fingerprints.of_vectors),
}
_READ_VERSIONS = ("BaselineScorer", "Pusher")


class LastRun(Manifest):
    """What the last run that left a version in service read and wrote."""

    file_name = "last-run.json"
    kind = "results"

    program: list[str]
    """Its `cache_key`."""
    version: str
    """The digest of the version that it left in service."""
    steps: dict[str, StepRun]
    folders: dict[str, str]
    log: str


def cache_key(spec: Spec, work: Workdir) -> list[str]:
    """Returns the run's cache key: the spec, the code and the installed libraries."""
    wiring = digest_files(sorted(map(str, Path(__file__).parents[1].glob("graph/*.py"))))
    # These folders' names hold each library's version, and listing them takes no time.
    folders = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
    libraries = sorted(path.stem for folder in folders for path in folder.glob("*.dist-info"))
    code = [code_digest(), wiring, own.code_digest(spec.task), " ".join(libraries)]
    return [spec.model_dump_json(), work.path, *code]


def save(outcome: Outcome, program: list[str], work: Workdir) -> None:
    """Stores a finished run under the key `program`, if `load` will be able to verify it."""
    if own.code_digest(Spec.model_validate_json(program[0]).task) not in program:
        return  # The user's own task was edited after the key was computed.
    if outcome.tracking and not outcome.tracking.url:
        return  # The next run tries MLflow again.
    version = outcome.push.version
    if version and not any(map(is_uri, [version, *outcome.folders.values()])):
        kept = {"steps": outcome.steps, "folders": outcome.folders, "log": outcome.log}
        storage.write_manifest(
            work.path, LastRun(program=program, version=_digest_version(version), **kept)
        )


def load(program: list[str], work: Workdir) -> Outcome | None:
    """Returns the last run's outcome if running again would give the same, and otherwise None."""
    try:
        last = storage.read_manifest(work.path, LastRun)
        if last.program != program or Workers.of_environment().count > 1:
            return None
        if not all(_reads_the_same(name, run) for name, run in last.steps.items()):
            return None
        folders = [folder for run in last.steps.values() for folder in run.outputs.values()]
        if not all(map(checksums.is_intact, folders)):
            return None
        runs = {name: replace(run, seconds=0.0, cached=True) for name, run in last.steps.items()}
        outcome = Outcome(runs, last.folders, last.log)
        version = str(outcome.push.version)
        if not _is_newest(version) or _digest_version(version) != last.version:
            return None
    except (OSError, ValueError, InputError):
        return None
    outcome.push.is_new = False
    for folder in folders:
        checksums.record_use(folder, is_new=False)
    return outcome


def _reads_the_same(name: str, run: StepRun) -> bool:
    if name not in _READ_FILES:
        return not run.fingerprint or name in _READ_VERSIONS
    kind, fingerprint = _READ_FILES[name]
    return fingerprint(kind.model_validate_json(run.config)) == run.fingerprint


def _is_newest(version: str) -> bool:
    base, name = os.path.split(version)
    return all(int(other) <= int(name) for other in os.listdir(base) if other.isdecimal())


def _digest_version(version: str) -> str:
    return digest_files(str(path) for path in sorted(Path(version).rglob("*")) if path.is_file())
