"""The Evaluator component."""

import array
import collections
import os
import uuid

import numpy as np
from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.base.task_source import TaskSource, load_export
from components.evaluation.evaluator.analysis import Shards, analyse
from components.evaluation.evaluator.findings import Finder
from components.evaluation.evaluator.saliency import add_saliency
from components.evaluation.evaluator.slices import slice_values
from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.comparability import label_checks, leak_warnings, obstacle_checks
from components.evaluation.gate.drift import drift_warnings
from components.evaluation.gate.must_pass import check_examples
from components.evaluation.gate.rules import Gate
from components.evaluation.scorer.costs import measure_costs
from components.evaluation.scorer.units import read_pairs, unit_shards
from components.versions import store
from schemas.artifacts.manifests import Verdict
from schemas.artifacts.results import EvaluationManifest, Profile, ScoresManifest
from schemas.sections.gate import LEAST_ROWS, MustPass, Rule, metric_rules
from schemas.steps.release import EvaluatorConfig
from trainer.io import storage
from trainer.metrics.base import Metrics


class Driver(step.Driver):
    def fingerprint(self, config: EvaluatorConfig, **inputs: types.Artifact) -> str:
        # A timing on a busy machine must not stand for good.
        return uuid.uuid4().hex if _gates_latency(config) else ""


def _gates_latency(config: EvaluatorConfig) -> bool:
    return any(isinstance(rule, Rule) and rule.metric.startswith("latency") for rule in config.gate)


class Executor(step.Executor):
    def run(
        self,
        config: EvaluatorConfig,
        examples: types.Artifact,
        transform_graph: types.Artifact,
        model: types.Artifact,
        scores: types.Artifact,
        baseline_scores: types.Artifact,
        profile: types.Artifact,
        evaluation: types.Artifact,
        blessing: types.Artifact,
        encoder: types.Artifact | None = None,
    ) -> None:
        source = TaskSource.of(config, transform_graph, encoder)
        task = source.load()
        ours, theirs = (
            storage.read_manifest(a.uri, ScoresManifest) for a in (scores, baseline_scores)
        )
        paths = unit_shards(scores.uri)
        others = unit_shards(baseline_scores.uri) if theirs.is_scored else [None] * len(paths)
        shards: Shards = list(zip(paths, others, strict=True))
        gated = [rule.slice for rule in metric_rules(config.gate) if rule.slice]
        columns = list(dict.fromkeys([*config.slices, *gated]))

        results = analyse(self.jobs.pipeline(), source, shards, columns, evaluation.uri)
        export = path_utils.serving_model_dir(model.uri)
        if _gates_latency(config):
            ours.costs = measure_costs(export, ours.sample)
        label = next((role for role in task.roles if role.name == "label"), None)
        finder = Finder(None if ours.unit else label)
        overall, slices = _samples(task.metrics, shards, columns, finder)
        name = theirs.baseline.name if theirs.baseline else None
        gate = Gate(
            overall, slices, task.directions, ours.costs, name if theirs.is_scored else None
        )
        _add_intervals(results, gate, {rule.metric for rule in metric_rules(config.gate)})

        checks = obstacle_checks(theirs.baseline)
        if "label" in theirs.vocabularies:
            now, before = (set(item.vocabularies["label"]) for item in (ours, theirs))
            checks += label_checks(gate, config.gate, now, before, finder.labels)
        checks += gate.judge([rule for rule in config.gate if isinstance(rule, Rule)])
        for rule in config.gate:
            if isinstance(rule, MustPass):
                checks += check_examples(rule, load_export(export), label)
        verdict = Verdict.of(checks)

        results.baseline, results.notes, results.unit = theirs.baseline, ours.notes, ours.unit
        results.costs, results.baseline_costs = ours.costs, theirs.costs
        release = store.read_release(theirs.baseline.folder) if theirs.baseline else None
        data = storage.read_manifest(profile.uri, Profile)
        results.warnings = ours.warnings + drift_warnings(data, results.rows, release, name)
        results.warnings += leak_warnings(config.held_out, release, name)
        if verdict.blessed and not (worse := gate.not_worse()).passed:
            results.warnings.append(f"The spec's rules allow it, but {worse.reason}.")
        storage.write_manifest(evaluation.uri, results)
        findings = finder.findings()
        if config.task.source == "rows":
            add_saliency([*findings.worst, *findings.broken], export, examples.uri)
        storage.write_manifest(evaluation.uri, findings)
        _bless(blessing, verdict, model)


def _samples(
    metrics: Metrics, shards: Shards, columns: list[str], finder: Finder
) -> tuple[Sample, dict[str, dict[str, Sample]]]:
    ours, theirs, count = array.array("d"), array.array("d"), 0
    members: dict[str, dict[str, list[int]]] = {c: collections.defaultdict(list) for c in columns}
    for pair in shards:
        for unit, before in read_pairs(*pair):
            finder.see(unit, before)
            for column, value in slice_values(unit.cells, unit.length, columns).items():
                members[column][value].append(count)
            ours.extend(unit.observation)
            theirs.extend(before.observation if before else ())
            count += 1
    candidate, baseline = (np.asarray(own).reshape(count, -1) for own in (ours, theirs))
    overall = Sample(metrics, candidate, baseline if theirs else None)
    return overall, {
        column: {value: overall.take(units) for value, units in values.items()}
        for column, values in members.items()
    }


def _add_intervals(results: EvaluationManifest, gate: Gate, gated: set[str]) -> None:
    skipped = gate.overall.metrics.slow - gated
    for name in gate.directions:
        sample = gate.overall
        results.comparisons[name] = (
            sample.compare(name, None) if name in skipped else sample.compare(name)
        )
    for item in results.slices:
        if item.rows >= LEAST_ROWS:
            item.main = gate.slices[item.column][item.value].compare(next(iter(gate.directions)))


def _bless(blessing: types.Artifact, verdict: Verdict, model: types.Artifact) -> None:
    storage.write_manifest(blessing.uri, verdict)
    # The marks by which stock TFX components tell a blessed model.
    storage.write_text(
        os.path.join(blessing.uri, "BLESSED" if verdict.blessed else "NOT_BLESSED"), ""
    )
    blessing.set_int_custom_property("blessed", int(verdict.blessed))
    blessing.set_string_custom_property("current_model", model.uri)
    blessing.set_int_custom_property("current_model_id", model.id)


class Evaluator(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={
        "examples": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
        "model": standard_artifacts.Model,
        "scores": standard_artifacts.InferenceResult,
        "baseline_scores": standard_artifacts.InferenceResult,
        "profile": standard_artifacts.ExampleStatistics,
    },
    optional=["encoder"],
    outputs={
        "evaluation": standard_artifacts.ModelEvaluation,
        "blessing": standard_artifacts.ModelBlessing,
    },
):
    """Measures the export beside the version in service, and always gives a verdict."""
