"""The steps that score, gate, push and report on a model."""

from typing import Any

from components.evaluation.evaluator.component import Evaluator
from components.evaluation.report.component import Report
from components.evaluation.scorer import index_references
from components.evaluation.scorer.component import BaselineScorer, OnnxScorer, Scorer
from components.evaluation.scorer.references import ReferenceScorer
from components.release.pusher import Pusher
from components.release.serving_check import ServingCheck
from pipeline.graph.wiring import Graph
from schemas.sections.model import Model
from schemas.spec.root import Spec
from schemas.steps.release import (
    BaselineScorerConfig,
    EvaluatorConfig,
    NoConfig,
    ReferenceScorerConfig,
    ScorerConfig,
)
from schemas.tasks.search_index import has_index


def add_release_steps(graph: Graph, spec: Spec) -> None:
    """Adds the steps that follow the export, up to the report."""
    task: Any = {"task": spec.task, "model": spec.model, "extra_metrics": spec.extra_metrics}
    scoring = task | {"depth": spec.evaluate.depth, "retired": spec.data.retired}
    is_trained = spec.train.total_steps(per_epoch=1) > 0
    graph.connect(Scorer, ScorerConfig(**scoring))
    if spec.export.onnx:
        graph.connect(OnnxScorer, ScorerConfig(**scoring), scores="onnx_scores")
    baseline = BaselineScorerConfig(**scoring, push_to=spec.push.to)
    graph.connect(BaselineScorer, baseline, scores="baseline_scores")
    if spec.task.source == "search":
        model = Model(max_length=spec.model.max_length, pooling=spec.model.pooling, explain=False)
        references = ReferenceScorerConfig(**scoring | {"model": model}, is_trained=is_trained)
        step = index_references.ReferenceScorer if has_index(spec.task) else ReferenceScorer
        graph.connect(step, references)
    graph.connect(
        Evaluator,
        EvaluatorConfig(
            **task,
            slices=spec.evaluate.slices,
            gate=spec.gate,
            held_out=spec.data.eval,
            is_trained=is_trained,
            export=spec.export,
        ),
    )
    graph.connect(ServingCheck, NoConfig())
    graph.connect(Pusher, spec)
    graph.connect(Report, spec)
