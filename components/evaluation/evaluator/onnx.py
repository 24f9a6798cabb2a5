"""Measures and judges an export's ONNX model, from the OnnxScorer's scores."""

from dataclasses import replace
from typing import cast

from components.evaluation.evaluator.analysis import Shards
from components.evaluation.evaluator.findings import Finder
from components.evaluation.evaluator.samples import read_samples
from components.evaluation.gate.must_pass import check_examples
from components.evaluation.gate.onnx import beside_saved_model, judge_loss, judge_rules
from components.evaluation.gate.rules import Gate
from components.evaluation.scorer.units import read_pairs, unit_shards
from schemas.artifacts.manifests import Check
from schemas.artifacts.results import OnnxResults, ScoresManifest
from schemas.roles import Role
from schemas.sections.gate import MustPass
from schemas.steps.release import EvaluatorConfig
from trainer.io import storage
from trainer.io.exported import Exported
from trainer.onnx_engine.model import OnnxModel


def judge_onnx(
    config: EvaluatorConfig,
    gate: Gate,
    shards: Shards,
    scores: str,
    export: str,
    label: Role | None,
    is_sound: bool,
) -> tuple[OnnxResults, list[Check]]:
    """Returns the ONNX model's results, and the gate's checks of it.

    Args:
        config: The Evaluator's configuration.
        gate: The SavedModel's measurements.
        shards: The shards of the SavedModel's scores and of the baseline's.
        scores: The OnnxScorer's output folder.
        export: The export's folder.
        label: The role of the label, if the task has one.
        is_sound: Whether the SavedModel has passed. If not, the spec's rules would only repeat why.
    """
    assert config.export.onnx
    paths, metrics = unit_shards(scores), gate.overall.metrics
    own: Shards = [(path, before) for path, (_, before) in zip(paths, shards, strict=True)]
    samples = read_samples(metrics, own, list(gate.slices), Finder(None), (), {})
    overall = replace(samples.overall, references=gate.overall.references)
    onnx = replace(gate, overall=overall, slices=samples.slices)
    paired = beside_saved_model(onnx, gate)
    results = OnnxResults(
        precision=config.export.onnx,
        comparisons={
            name: paired.compare(name, None) if name in metrics.slow else paired.compare(name)
            for name in gate.directions
        },
        costs=storage.read_manifest(scores, ScoresManifest).costs,
    )
    if metrics.answers_labels:
        both = zip(paths, (path for path, _ in shards), strict=True)
        pairs = (pair for shard in both for pair in read_pairs(*shard))
        results.changed = sum(bool(b and a.answered != b.answered) for a, b in pairs)

    failures = judge_rules(onnx, config.gate) if is_sound else []
    for rule in config.gate if is_sound else ():
        if isinstance(rule, MustPass):
            checks = check_examples(rule, cast(Exported, OnnxModel(export)), label)
            failures += [check for check in checks if not check.passed]
    form = f"as {config.export.onnx} ONNX"
    failures = [Check(passed=False, reason=f"{form}, {check.reason}") for check in failures]
    return results, [judge_loss(paired, gate, config.export), *failures]
