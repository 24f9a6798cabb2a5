"""The Pusher component."""

import importlib.metadata
import os
import uuid

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.serving.warmup import WARMUP_FILE, warmup_requests
from components.versions import publishing, pushing
from components.versions.layout import read_if_valid
from schemas.artifacts.index import SEARCH
from schemas.artifacts.manifests import ExamplesManifest, ExportManifest, Verdict
from schemas.artifacts.release import PushManifest, Release, SplitManifest
from schemas.artifacts.results import EvaluationManifest, Profile
from schemas.errors import InputError
from schemas.patterns import unloadable
from schemas.roles import QUERY
from schemas.spec.root import Spec
from trainer.encoders.pretrained import stored_commit
from trainer.export import probes
from trainer.io import storage
from trainer.io.digests import code_digest


class Driver(step.Driver):
    def fingerprint(self, config: Spec, **inputs: types.Artifact) -> str:
        # Never cached: what is in service may have changed since the last run.
        return uuid.uuid4().hex


class Executor(step.Executor):
    def run(self, config: Spec, pushed_model: types.Artifact, **inputs: types.Artifact) -> None:
        folders = {name: artifact.uri for name, artifact in inputs.items()}
        export, base = path_utils.serving_model_dir(folders["model"]), config.push.to
        if problems := list(unloadable(base)):
            raise InputError(*problems)
        release = _release(config, folders)
        described = storage.read_manifest(export, ExportManifest)
        requests = {"serving_default": probes.inputs(described.inputs)}
        requests |= {SEARCH: probes.inputs([QUERY])} if described.index else {}
        extras = {WARMUP_FILE: warmup_requests(publishing.model_name(base), requests)}
        version, is_new, verdict, warnings = pushing.push(
            export, base, release, config.task.main_metric, extras, config.push.enabled
        )

        if version:
            pushed_model.set_string_custom_property("pushed_destination", version)
            pushed_model.set_string_custom_property("pushed_version", os.path.basename(version))
        pushed_model.set_int_custom_property("pushed", int(version is not None))
        manifest = PushManifest(
            version=version,
            is_new=is_new,
            verdict=verdict,
            lineage=release.lineage,
            warnings=warnings,
        )
        storage.write_manifest(pushed_model.uri, manifest)


def _release(spec: Spec, folders: dict[str, str]) -> Release:
    """Returns the candidate's release manifest, still without the checksums of its files."""
    verdicts = [storage.read_manifest(folders[name], Verdict) for name in ("blessing", "check")]
    examples = storage.read_manifest(folders["examples"], ExamplesManifest)
    evaluation = storage.read_manifest(folders["evaluation"], EvaluationManifest)
    profile = storage.read_manifest(folders["profile"], Profile)
    split = read_if_valid(folders["examples"], SplitManifest)
    return Release(
        pushed_at=publishing.now(),
        model_digest="",
        # A runner's options may hold credentials.
        spec=spec.model_dump(mode="json", exclude={"runtime"}),
        data=examples.files,
        rows=examples.rows,
        metrics=evaluation.metrics,
        checks=[check for verdict in verdicts for check in verdict.checks],
        profile=profile.splits["train"],
        familiarity=profile.familiarity,
        baseline=int(os.path.basename(evaluation.baseline.folder)) if evaluation.baseline else None,
        lineage=_lineage(spec, folders),
        split_by=split.by if split else "inputs",
    )


def _lineage(spec: Spec, folders: dict[str, str]) -> dict[str, str]:
    libraries = ("weft-pipelines", "tfx", "tensorflow")
    starts = {
        "encoder": spec.task.has_encoder and spec.model.encoder,
        "encoder commit": _encoder_commit(spec, folders),
        "word vectors": spec.task.vector_file,
    }
    return {
        **{name: str(start) for name, start in starts.items() if start},
        "code": code_digest().partition(" ")[0],
        **{name: importlib.metadata.version(name) for name in libraries},
        **{f"{name} artefact": folders[name] for name in ("examples", "model", "evaluation")},
    }


def _encoder_commit(spec: Spec, folders: dict[str, str]) -> str | None:
    is_imported = spec.task.has_encoder and "encoder" in folders
    return stored_commit(folders["encoder"]) if is_imported else None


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
        "encoder": standard_artifacts.Model,
    },
    optional=["encoder"],
    outputs={"pushed_model": standard_artifacts.PushedModel},
):
    """Publishes the model as the next version, if it passed the gate and ServingCheck."""
