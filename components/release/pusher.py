"""The Pusher component."""

import importlib.metadata
import os
import uuid

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.serving.warmup import WARMUP_FILE, warmup_requests
from components.versions import publishing, store
from schemas.artifacts.manifests import Check, ExamplesManifest, ExportManifest, Verdict
from schemas.artifacts.release import PushManifest, Release
from schemas.artifacts.results import EvaluationManifest, Profile
from schemas.spec.root import Spec
from trainer.export import probes
from trainer.io import storage
from trainer.io.digests import code_digest


class Driver(step.Driver):
    def fingerprint(self, config: Spec, **inputs: types.Artifact) -> str:
        # Never cached: what is in service may have changed since the last run.
        return uuid.uuid4().hex


class Executor(step.Executor):
    def run(self, config: Spec, pushed_model: types.Artifact, **inputs: types.Artifact) -> None:
        folders = {name: artefact.uri for name, artefact in inputs.items()}
        verdicts = [storage.read_manifest(folders[name], Verdict) for name in ("blessing", "check")]
        checks = [check for part in verdicts for check in part.checks]
        digest = store.model_digest(path_utils.serving_model_dir(folders["model"]))
        if number := store.withdrawn(config.push.to, digest):
            reason = (
                f"this very model was version {number}, which was rolled back. To serve it again, "
                "name that version to `weft rollback`"
            )
            checks.append(Check(passed=False, reason=reason))
        verdict = Verdict.of(checks)
        lineage = _lineage(config, folders)
        version, is_new = (
            _push(config, folders, verdict, lineage) if verdict.blessed else (None, False)
        )

        if version:
            pushed_model.set_string_custom_property("pushed_destination", version)
            pushed_model.set_string_custom_property("pushed_version", os.path.basename(version))
        pushed_model.set_int_custom_property("pushed", int(version is not None))
        manifest = PushManifest(version=version, is_new=is_new, verdict=verdict, lineage=lineage)
        storage.write_manifest(pushed_model.uri, manifest)


def _push(
    spec: Spec, folders: dict[str, str], verdict: Verdict, lineage: dict[str, str]
) -> tuple[str, bool]:
    export, base = path_utils.serving_model_dir(folders["model"]), spec.push.to
    digest, current = store.model_digest(export), store.in_service(base)
    if current and store.model_digest(current) == digest:
        return current, False

    examples = storage.read_manifest(folders["examples"], ExamplesManifest)
    evaluation = storage.read_manifest(folders["evaluation"], EvaluationManifest)
    baseline = evaluation.baseline.folder if evaluation.baseline else None
    release = Release(
        pushed_at=publishing.now(),
        model_digest=digest,
        # A runner's options may hold credentials.
        spec=spec.model_dump(mode="json", exclude={"runtime"}),
        data=examples.files,
        rows=examples.rows,
        metrics=evaluation.metrics,
        checks=verdict.checks,
        profile=storage.read_manifest(folders["profile"], Profile).splits["train"],
        baseline=int(os.path.basename(baseline)) if baseline else None,
        lineage=lineage,
    )
    inputs = {
        "serving_default": probes.inputs(storage.read_manifest(export, ExportManifest).inputs)
    }
    extras = {
        Release.file_name: release.as_json().encode(),
        WARMUP_FILE: warmup_requests(publishing.model_name(base), inputs),
    }
    return publishing.publish(export, base, extras, replaces=baseline), True


def _lineage(spec: Spec, folders: dict[str, str]) -> dict[str, str]:
    libraries = ("weft-pipelines", "tfx", "tensorflow")
    starts = {
        "encoder": spec.task.has_encoder and spec.model.encoder,
        "word vectors": spec.task.vector_file,
    }
    return {
        **{name: str(start) for name, start in starts.items() if start},
        "code": code_digest().partition(" ")[0],
        **{name: importlib.metadata.version(name) for name in libraries},
        **{f"{name} artefact": folders[name] for name in ("examples", "model", "evaluation")},
    }


class Pusher(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={
        "examples": standard_artifacts.Examples,
        "profile": standard_artifacts.ExampleStatistics,
        "model": standard_artifacts.Model,
        "evaluation": standard_artifacts.ModelEvaluation,
        "blessing": standard_artifacts.ModelBlessing,
        "check": standard_artifacts.InfraBlessing,
    },
    outputs={"pushed_model": standard_artifacts.PushedModel},
):
    """Publishes a model that was blessed and checked as the next version."""
