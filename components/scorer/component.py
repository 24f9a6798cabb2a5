"""The Scorer and BaselineScorer components."""

import pkgutil
import time

import numpy as np
from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components import step, versions
from components.scorer.base import Scoring
from components.scorer.baseline import find_baseline, obstacle
from components.task_source import TaskSource, load_export
from schemas.results import ScoresManifest
from schemas.steps import BaselineScorerConfig, ScorerConfig
from trainer import storage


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
        encoder: types.Artifact,
        scores: types.Artifact,
        queries: types.Artifact | None = None,
    ) -> ScoresManifest:
        source = TaskSource.of(config, transform_graph.uri, encoder.uri)
        kind = pkgutil.resolve_name(config.task.scoring)
        depth = config.depth or config.task.depth
        scoring = kind(source, export, examples.uri, queries and queries.uri, depth, scores.uri)
        manifest = scoring.run(self.beam_pipeline)
        manifest.vocabularies = load_export(export).manifest.vocabularies
        manifest.costs = _costs(scoring)
        return manifest


def _costs(scoring: Scoring) -> dict[str, float]:
    """Times one row at a time. The first call, which prepares the graph, is not counted."""
    model, times = load_export(scoring.export), []
    rows = scoring.sample()
    for row in [rows[0], *rows]:
        started = time.perf_counter()
        model.answer({role: [value] for role, value in row.items()})
        times.append(1000 * (time.perf_counter() - started))
    return {
        "latency_ms": float(np.median(times[1:])),
        "latency_p95_ms": float(np.percentile(times[1:], 95)),
        "size_mb": versions.size(scoring.export) / 1e6,
    }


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
        if baseline := find_baseline(config.push_to, candidate):
            baseline.obstacle = obstacle(baseline.folder, candidate)
            if not baseline.obstacle:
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
_OUTPUTS = {"scores": standard_artifacts.InferenceResult}


class Scorer(step.Step, executor=Executor, inputs=_INPUTS, optional=["queries"], outputs=_OUTPUTS):
    """Scores the new export."""


class BaselineScorer(
    step.Step,
    executor=BaselineExecutor,
    driver=BaselineDriver,
    inputs=_INPUTS,
    optional=["queries"],
    outputs=_OUTPUTS,
):
    """Scores the version in service on the same rows."""
