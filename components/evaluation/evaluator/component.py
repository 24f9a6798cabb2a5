"""The Evaluator component."""

import os
import uuid

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.base.task_source import TaskSource, load_export
from components.data import overlap
from components.evaluation.evaluator.analysis import Shards, eval_config
from components.evaluation.evaluator.confidence import judge_confidence
from components.evaluation.evaluator.findings import Finder
from components.evaluation.evaluator.results import complete, measured
from components.evaluation.evaluator.saliency import add_saliency
from components.evaluation.evaluator.samples import read_references, read_samples
from components.evaluation.evaluator.tfma_files import write_tfma_files
from components.evaluation.gate.decision import Evidence, decide
from components.evaluation.gate.must_pass import check_examples
from components.evaluation.gate.rules import Gate
from components.evaluation.scorer.costs import measure_costs
from components.evaluation.scorer.units import unit_shards
from components.versions import store
from schemas.artifacts.manifests import ExamplesManifest, Verdict
from schemas.artifacts.results import Profile, ScoresManifest
from schemas.errors import listing, quote
from schemas.sections.gate import MustPass, gates_latency, metric_rules
from schemas.spec.rule_checks import idle_limits
from schemas.steps.release import EvaluatorConfig
from trainer.io import storage

_RENAMES_SHOWN = 5


class Driver(step.Driver):
    def fingerprint(self, config: EvaluatorConfig, **inputs: types.Artifact) -> str:
        # A timing on a busy machine must not be cached.
        return uuid.uuid4().hex if gates_latency(config.gate) else ""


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
        reference_scores: types.Artifact | None = None,
        model_run: types.Artifact | None = None,
        onnx_scores: types.Artifact | None = None,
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

        export = path_utils.serving_model_dir(model.uri)
        if gates_latency(config.gate):
            ours.costs = measure_costs(export, ours.sample)
        label = next((role for role in task.roles if role.name == "label"), None)
        finder = Finder(None if ours.unit else label)
        references = read_references(reference_scores.uri) if reference_scores else {}
        shared = overlap.read_shared(profile.uri) if _can_leak(config) else frozenset()
        samples = read_samples(task.metrics, shards, columns, finder, shared, references)
        counts = storage.read_manifest(examples.uri, ExamplesManifest)
        gate = Gate(
            samples.overall,
            samples.slices,
            task.directions,
            ours.costs,
            theirs.baseline.name if theirs.baseline and theirs.is_scored else None,
            "query" if (ours.unit or counts.unit) == "queries" else "row",
        )
        results = measured(gate)
        write_tfma_files(evaluation.uri, eval_config(source, columns, theirs.is_scored), results)
        complete(results, gate, {rule.metric for rule in metric_rules(config.gate)})

        evidence = Evidence(
            gate,
            candidate=ours,
            baseline=theirs,
            release=store.read_release(theirs.baseline.folder) if theirs.baseline else None,
            profile=storage.read_manifest(profile.uri, Profile),
            train_rows=counts.rows["train"],
            held_out=config.held_out,
            is_seen=samples.is_seen,
            labels=finder.labels,
            synthetic=counts.synthetic,
        )
        checks, warnings, results.is_trivial = decide(evidence, config.gate)
        for rule in config.gate:
            if isinstance(rule, MustPass):
                checks += check_examples(rule, load_export(export), label)

        results.baseline, results.notes, results.unit = theirs.baseline, ours.notes, ours.unit
        results.costs, results.baseline_costs = ours.costs, theirs.costs
        idle = [str(problem) for problem in idle_limits(config.gate)]
        results.warnings = warnings + ours.warnings + idle
        results.notes += _rename_notes(theirs)
        checks += judge_confidence(results, task, gate, export, model_run and model_run.uri)
        if onnx_scores:
            from components.evaluation.evaluator.onnx import judge_onnx

            is_sound = all(check.passed for check in checks)
            results.onnx, more = judge_onnx(
                config, gate, shards, onnx_scores.uri, export, label, is_sound
            )
            checks += more
        storage.write_manifest(evaluation.uri, results)
        findings = finder.findings()
        if config.task.source == "rows":
            add_saliency([*findings.worst, *findings.broken], export, examples.uri)
        storage.write_manifest(evaluation.uri, findings)
        _bless(blessing, Verdict.of(checks), model)


def _can_leak(config: EvaluatorConfig) -> bool:
    """Returns whether an eval row with the inputs of a training row was itself trained on.

    A share of a table without text is cut row by row, so its equal inputs are different rows.
    """
    is_cut_by_row = isinstance(config.held_out, float) and overlap.is_table(
        config.task.chosen_roles
    )
    return config.is_trained and not is_cut_by_row


def _rename_notes(baseline: ScoresManifest) -> list[str]:
    renamed = [f"{quote(old)} as {quote(new)}" for old, new in baseline.renames.items() if new]
    retired = [old for old, new in baseline.renames.items() if not new]
    name, more = baseline.baseline and baseline.baseline.name, len(renamed) - _RENAMES_SHOWN
    shown = ", ".join(renamed[:_RENAMES_SHOWN]) + f" and {more:,} more" * (more > 0)
    notes = [f"The labels of {name} are read under today's names: {shown}."] * bool(renamed)
    return notes + [f"Retired since {name}: {listing(retired)}."] * bool(retired)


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
        "reference_scores": standard_artifacts.InferenceResult,
        "onnx_scores": standard_artifacts.InferenceResult,
        "model_run": standard_artifacts.ModelRun,
        "profile": standard_artifacts.ExampleStatistics,
    },
    optional=["encoder", "reference_scores", "onnx_scores", "model_run"],
    outputs={
        "evaluation": standard_artifacts.ModelEvaluation,
        "blessing": standard_artifacts.ModelBlessing,
    },
):
    """Measures the export beside the version in service, and always gives a verdict."""
