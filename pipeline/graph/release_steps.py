"""The steps that score, gate, push and report on a model."""

from typing import Any

from components.evaluation.evaluator.component import Evaluator
from components.evaluation.report.component import Report
from components.evaluation.scorer.component import BaselineScorer, Scorer
from components.release.pusher import Pusher
from components.release.serving_check import ServingCheck
from pipeline.graph.wiring import Graph
from schemas.spec.root import Spec
from schemas.steps.release import BaselineScorerConfig, EvaluatorConfig, NoConfig, ScorerConfig


def add_release_steps(graph: Graph, spec: Spec) -> None:
    task: Any = {"task": spec.task, "model": spec.model, "extra_metrics": spec.extra_metrics}
    depth = spec.evaluate.depth
    baseline = BaselineScorerConfig(**task, depth=depth, push_to=spec.push.to)
    graph.connect(Scorer, ScorerConfig(**task, depth=depth))
    graph.connect(BaselineScorer, baseline, scores="baseline_scores")
    graph.connect(
        Evaluator,
        EvaluatorConfig(
            **task, slices=spec.evaluate.slices, gate=spec.gate, held_out=spec.data.eval
        ),
    )
    graph.connect(ServingCheck, NoConfig())
    graph.connect(Pusher, spec)
    graph.connect(Report, spec)
