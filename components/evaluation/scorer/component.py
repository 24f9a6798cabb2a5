"""The Scorer and BaselineScorer components."""

import pkgutil

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.base.task_source import TaskSource, load_export
from components.evaluation.scorer.baseline import find_baseline
from components.evaluation.scorer.costs import measure_costs
from schemas.artifacts.results import ScoresManifest
from schemas.steps.release import BaselineScorerConfig, ScorerConfig
from trainer.io import storage


class Executor(step.Executor):
    def run(self, config: ScorerConfig, model: types.Artifact, **others: types.Artifact) -> None:
        manifest = self.score(config, path_utils.serving_model_dir(model.uri), **others)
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
    ) -> ScoresManifest:
        source = TaskSource.of(config, transform_graph, encoder)
        kind = pkgutil.resolve_name(config.task.scoring)
        depth = config.depth or config.task.depth
        scoring = kind(source, export, examples.uri, queries and queries.uri, depth, scores.uri)
        manifest = scoring.run(self.jobs)
        manifest.vocabularies = load_export(export).manifest.vocabularies
        manifest.sample = scoring.sample()
        manifest.costs = measure_costs(export, manifest.sample)
        return manifest


class BaselineDriver(step.Driver):
    def fingerprint(
        self, config: BaselineScorerConfig, model: types.Artifact, **others: types.Artifact
    ) -> str:
        return repr(find_baseline(config.push_to, path_utils.serving_model_dir(model.uri)))


class BaselineExecutor(Executor):
    def run(  # type: ignore[override]
        self, config: BaselineScorerConfig, model: types.Artifact, **others: types.Artifact
    ) -> None:
        candidate = path_utils.serving_model_dir(model.uri)
        manifest = ScoresManifest(is_scored=False)
        baseline = find_baseline(config.push_to, candidate)
        if baseline and not baseline.obstacle:
            manifest = self.score(config, baseline.folder, **others)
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


class BaselineScorer(
    step.Step,
    executor=BaselineExecutor,
    driver=BaselineDriver,
    inputs=_INPUTS,
    optional=_OPTIONAL,
    outputs=_OUTPUTS,
):
    """Scores the version in service on the same rows."""
