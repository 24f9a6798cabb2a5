"""The Scorer, OnnxScorer and BaselineScorer components."""

import pkgutil

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.base.exports import ONNX, TENSORFLOW, engine_folder
from components.base.task_source import TaskSource
from components.evaluation.scorer.baseline import allowed_shrink, find_baseline
from components.evaluation.scorer.costs import measure_costs
from components.evaluation.scorer.renames import find_renames, retired_labels
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import ScoresManifest
from schemas.errors import listing
from schemas.steps.release import BaselineScorerConfig, ScorerConfig
from trainer.io import storage


class Executor(step.Executor):
    engine = TENSORFLOW

    def run(self, config: ScorerConfig, model: types.Artifact, **others: types.Artifact) -> None:
        export = path_utils.serving_model_dir(model.uri)
        manifest = self.score(config, export, **others)
        if kept := sorted({*config.retired}.intersection(manifest.vocabularies.get("label", []))):
            manifest.warnings.append(
                f"data.retired lists {listing(kept)}, which the training rows still have. It only "
                "permits a label's loss, so remove those rows to drop it."
            )
        storage.write_manifest(others["scores"].uri, manifest)

    def score(
        self,
        config: ScorerConfig,
        export: str,
        examples: types.Artifact,
        transform_graph: types.Artifact,
        scores: types.Artifact,
        queries: types.Artifact | None = None,
        encoder: types.Artifact | None = None,
        candidate: str | None = None,
    ) -> ScoresManifest:
        """Scores `export`. For a baseline, `candidate` is the export whose label names count."""
        own, today = (
            storage.read_manifest(f, ExportManifest) for f in (export, candidate or export)
        )
        retired = retired_labels(config.retired, today)
        renames = find_renames(own, today, retired) if candidate else {}
        source = TaskSource.of(config, transform_graph, encoder)
        kind = pkgutil.resolve_name(config.task.scoring)
        depth = config.depth or config.task.depth
        served = engine_folder(export, self.engine)
        folders = served, examples.uri, queries and queries.uri
        scoring = kind(source, *folders, depth, scores.uri, renames, retired, candidate)
        manifest = scoring.run(self.jobs)
        manifest.renames, manifest.vocabularies = renames, own.vocabularies
        if renames:
            labels = {renames.get(label, label) for label in own.vocabularies["label"]}
            manifest.vocabularies["label"] = sorted(labels - {""})
        manifest.sample = scoring.sample()
        manifest.costs = measure_costs(served, manifest.sample)
        return manifest


class OnnxExecutor(Executor):
    engine = ONNX


class BaselineDriver(step.Driver):
    def fingerprint(
        self, config: BaselineScorerConfig, model: types.Artifact, **others: types.Artifact
    ) -> str:
        baseline = find_baseline(config.push_to, path_utils.serving_model_dir(model.uri))
        allowed = allowed_shrink(config.push_to, baseline, config.task)
        return repr((baseline, allowed) if allowed else baseline)


class BaselineExecutor(Executor):
    def run(  # type: ignore[override]
        self, config: BaselineScorerConfig, model: types.Artifact, **others: types.Artifact
    ) -> None:
        candidate = path_utils.serving_model_dir(model.uri)
        manifest = ScoresManifest(is_scored=False)
        baseline = find_baseline(config.push_to, candidate)
        if allowed := allowed_shrink(config.push_to, baseline, config.task):
            task = config.task.model_copy(update={"max_shrink": allowed})
            config = config.model_copy(update={"task": task})
        if baseline and not baseline.obstacle:
            manifest = self.score(config, baseline.folder, candidate=candidate, **others)
        manifest.baseline = baseline
        storage.write_manifest(others["scores"].uri, manifest)


_INPUTS = {
    "examples": standard_artifacts.Examples,
    "queries": standard_artifacts.Examples,
    "transform_graph": standard_artifacts.TransformGraph,
    "encoder": standard_artifacts.Model,
    "model": standard_artifacts.Model,
}
_OPTIONAL = ["queries", "encoder"]
_OUTPUTS = {"scores": standard_artifacts.InferenceResult}


class Scorer(step.Step, executor=Executor, inputs=_INPUTS, optional=_OPTIONAL, outputs=_OUTPUTS):
    """Scores the new export."""


class OnnxScorer(
    step.Step, executor=OnnxExecutor, inputs=_INPUTS, optional=_OPTIONAL, outputs=_OUTPUTS
):
    """Scores the new export's ONNX model on the same rows."""


class BaselineScorer(
    step.Step,
    executor=BaselineExecutor,
    driver=BaselineDriver,
    inputs=_INPUTS,
    optional=_OPTIONAL,
    outputs=_OUTPUTS,
):
    """Scores the version in service on the same rows."""
