"""The gate's whole decision, from measurements to checks and warnings. It reads no file."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from components.evaluation.gate import comparability
from components.evaluation.gate.drift import drift_warnings
from components.evaluation.gate.rules import Gate
from components.evaluation.gate.trivial import RANDOM_ORDER, beats_trivial
from schemas.artifacts.manifests import Check
from schemas.artifacts.release import Release
from schemas.artifacts.results import Profile, ScoresManifest
from schemas.errors import counted, listing
from schemas.sections.gate import LEAST_ROWS, AnyRule, Rule, metric_rules

FEW_ROWS = 100
"""An eval set below this size gets a warning."""


@dataclass(frozen=True)
class Evidence:
    """What is known of a candidate, of its data and of the version in service."""

    gate: Gate
    candidate: ScoresManifest
    baseline: ScoresManifest
    release: Release | None
    """The baseline's manifest, if it has one."""
    profile: Profile
    train_rows: int
    held_out: list[str] | float
    """The spec's `data.eval`."""
    is_seen: np.ndarray
    """For each eval row, whether the candidate was trained on it."""
    labels: Sequence[str] = field(default=())
    """The true labels of each eval row, one a line, for a task that has labels."""
    synthetic: Sequence[str] = ()
    """The splits whose queries were made from the documents."""


class Decision(NamedTuple):
    checks: list[Check]
    warnings: list[str]
    is_trivial: bool
    """Whether the candidate fails to beat the trivial answer."""


def decide(evidence: Evidence, rules: Sequence[AnyRule]) -> Decision:
    """Judges a candidate by everything but the must-pass examples, which need the export."""
    gate, baseline = evidence.gate, evidence.baseline.baseline
    name = baseline.name if baseline else None
    limits = [rule for rule in rules if isinstance(rule, Rule)]
    renamed = _renamed(evidence)
    lost, warnings = _lost_labels(evidence, renamed, name)
    checks = comparability.obstacle_checks(baseline) + evidence.baseline.checks + lost
    checks += _judge(evidence, gate, limits, evidence.labels)

    unseen, labels = gate, evidence.labels
    if evidence.is_seen.all():
        reason = (
            f"the training data have every eval {gate.unit} too, so nothing shows how the model "
            "does on unseen ones. Give data.eval other rows, or make it a share such as 0.1"
        )
        checks.append(Check(passed=False, reason=reason))
    elif evidence.is_seen.any():
        unseen = gate.where(~evidence.is_seen)
        labels = list(itertools.compress(labels, ~evidence.is_seen))
        if all(check.passed for check in checks):
            checks += _on_unseen_rows(evidence, unseen, limits, labels)
        warnings.append(_overlap_warning(gate, unseen))

    trivial = beats_trivial(unseen.overall, gate.main, gate.directions[gate.main], gate.unit)
    # A corpus of a few documents gives too few queries to tell, and no way to add any.
    is_tiny = "eval" in evidence.synthetic and len(unseen.overall) < LEAST_ROWS
    is_trivial = bool(trivial and not trivial.passed and not is_tiny)
    if trivial and is_trivial:
        warnings.insert(
            0,
            f"This model may have learned nothing: {trivial.reason}. Check the labels and "
            "train.learning_rate.",
        )
    if "eval" not in evidence.synthetic:  # Such queries favour BM25, and more would not help.
        warnings += _reference_warnings(gate) + _size_warnings(evidence, unseen)
    if "train" not in evidence.synthetic:
        warnings += comparability.shrink_warnings(
            evidence.train_rows, evidence.release, name, gate.unit
        )
        warnings += drift_warnings(evidence.profile, 0, renamed, name)
    warnings += comparability.leak_warnings(evidence.held_out, evidence.release, name)
    if all(check.passed for check in checks):
        worse = [check for check in _judge(evidence, unseen, [], labels) if not check.passed]
        warnings += [f"The spec's rules allow it, but {check.reason}." for check in worse[:1]]
    return Decision(checks, warnings, is_trivial)


def _judge(
    evidence: Evidence, gate: Gate, rules: Sequence[Rule], labels: Sequence[str]
) -> list[Check]:
    checks = []
    if "label" in evidence.baseline.vocabularies and labels:
        now, before = (
            set(s.vocabularies["label"]) for s in (evidence.candidate, evidence.baseline)
        )
        checks += comparability.label_checks(gate, rules, now, before, labels)
    return checks + gate.judge(rules)


def _on_unseen_rows(
    evidence: Evidence, unseen: Gate, rules: Sequence[Rule], labels: Sequence[str]
) -> list[Check]:
    """Returns the checks that the rows which were trained on have carried."""
    checks = _judge(evidence, unseen, metric_rules(list(rules)), labels)
    rows = f"the {counted(len(unseen.overall), f'eval {unseen.unit}')} that it was not trained on"
    failed = [Check(passed=False, reason=f"on {rows}, {c.reason}") for c in checks if not c.passed]
    return failed or [Check(passed=True, reason=f"the model also passes on {rows}")]


def _overlap_warning(gate: Gate, unseen: Gate) -> str:
    total, main = len(gate.overall), gate.main
    return (
        f"{total - len(unseen.overall):,} of {counted(total, f'eval {gate.unit}')} have the inputs "
        f"of a training {gate.unit}, which can flatter the metrics. Without them, {main} is "
        f"{unseen.overall.values[main]:.4f}."
    )


def _lost_labels(
    evidence: Evidence, release: Release | None, name: str | None
) -> tuple[list[Check], list[str]]:
    if not (before := evidence.baseline.vocabularies.get("label")):
        return [], []
    # Without a manifest, nothing says that any of the baseline's labels was rare.
    shares = dict.fromkeys(before, 1.0)
    if release and (counts := release.profile.get("label")):
        # Rows without a label, which `domain_adapt` has many of, do not count.
        rows = min(release.rows["train"], sum(counts.values()))
        shares = {label: counts.get(label, 0) / rows for label in before}
    return comparability.lost_labels(set(evidence.candidate.vocabularies["label"]), shares, name)


def _renamed(evidence: Evidence) -> Release | None:
    """Returns the baseline's manifest with its labels counted under today's names."""
    release, renames = evidence.release, evidence.baseline.renames
    if not release or not renames:
        return release
    counts: collections.Counter[str] = collections.Counter()
    for label, count in release.profile.get("label", {}).items():
        counts[renames.get(label, label)] += count
    del counts[""]
    profile: Mapping[str, Mapping[str, int]] = release.profile | {"label": dict(counts)}
    return release.model_copy(update={"profile": profile})


def _reference_warnings(gate: Gate) -> list[str]:
    sample, value = gate.overall, gate.overall.values[gate.main]
    others = {
        title: sample.metrics.measure(numbers)[gate.main]
        for title, numbers in sample.references.items()
        if title != RANDOM_ORDER
    }
    return [
        f"This model's {gate.main} of {value:.4f} is below that of {title}, {other:.4f}."
        for title, other in others.items()
        if round(other, 4) > round(value, 4)
    ]


def _size_warnings(evidence: Evidence, gate: Gate) -> list[str]:
    warnings = []
    if len(gate.overall) < FEW_ROWS:
        estimate = gate.overall.compare(gate.main).candidate
        doubt = f"{gate.main} says very little"
        if estimate.low is not None and estimate.high is not None:
            doubt = f"{gate.main} could be anywhere from {estimate.low:.3g} to {estimate.high:.3g}"
        warnings.append(
            f"With only {counted(len(gate.overall), f'eval {gate.unit}')}, {doubt}. Add more to "
            "data.eval, or raise its share."
        )
    known = evidence.candidate.vocabularies.get("label", [])
    if gate.overall.labels and (uncovered := sorted({*known} - {*gate.overall.labels.samples})):
        warnings.append(
            f"{len(uncovered):,} of {counted(len(known), 'label')} occur in no eval row, so "
            f"nothing checks them: {listing(uncovered)}."
        )
    return warnings
