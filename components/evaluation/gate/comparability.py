"""Guards against what can make a comparison with the baseline unfair, to either side."""

from collections.abc import Mapping, Sequence

import numpy as np

from components.evaluation.gate.rules import Gate
from schemas.artifacts.manifests import Check
from schemas.artifacts.release import Release
from schemas.artifacts.results import Baseline
from schemas.errors import counted, listing
from schemas.sections.gate import AnyRule, metric_rules

LOST_SHARE = 0.05
"""The share of the baseline's training rows from which the loss of their labels is refused."""


def obstacle_checks(baseline: Baseline | None) -> list[Check]:
    """Returns a refusal if the version in service cannot be compared with at all."""
    if not baseline or not baseline.obstacle:
        return []
    reason = (
        f"the baseline, {baseline.name}, {baseline.obstacle}. To go on without it, give push.to "
        "another folder, or move that version away"
    )
    return [Check(passed=False, reason=reason)]


def label_checks(
    gate: Gate, rules: Sequence[AnyRule], now: set[str], before: set[str], labels: Sequence[str]
) -> list[Check]:
    """Repeats the comparisons on the rows whose labels both models know.

    The baseline fails every row of a new label, which could hide a loss on all the others.

    Args:
        gate: The measurements on all rows.
        rules: The spec's rules.
        now: The candidate's labels.
        before: The baseline's labels, under today's names.
        labels: The true labels of each row, one a line.
    """
    if now == before:
        return []
    stated = f"the labels differ from those of {gate.baseline}"
    known = now & before
    is_known = {text: set(text.split("\n")) - {""} <= known for text in set(labels)}
    is_shared = np.array([is_known[text] for text in labels])
    if not is_shared.any():
        changes = {"new": now - before, "gone": before - now}
        listed = "; ".join(
            f"{kind}: {listing(sorted(own))}" for kind, own in changes.items() if own
        )
        reason = (
            f"{stated} ({listed}). No eval row has a label of both, so nothing compares. Declare "
            "renamed labels in data.relabel, or give push.to another folder"
        )
        return [Check(passed=False, reason=reason)]
    checks = []
    if new := listing(sorted(now - before)):
        reason = f"{stated} (new: {new}). A row whose label a model lacks counts against it"
        checks.append(Check(passed=True, reason=reason))
    if is_shared.all():
        return checks

    shared, limits = gate.where(is_shared), metric_rules(list(rules))
    judged = [shared.not_worse(name) for name in gate.guarded(limits)]
    others = {"at_least": None, "at_most": None, "min_gain": None, "beats_trivial": False}
    for rule in (rule for rule in limits if rule.max_drop is not None):
        judged += shared.by_rule(rule.model_copy(update=others), needs_rows=False)
    scope = f"on the {counted(len(shared.overall), 'row')} whose labels both models know"
    return checks + [Check(passed=own.passed, reason=f"{scope}, {own.reason}") for own in judged]


def lost_labels(
    now: set[str], before: Mapping[str, float], name: str | None
) -> tuple[list[Check], list[str]]:
    """Returns a refusal or a warning for the labels that the candidate can no longer answer.

    Args:
        now: The candidate's labels.
        before: Each label's share of the baseline's training rows, without the retired labels.
        name: What to call the baseline.
    """
    if not (lost := sorted(before.keys() - now)):
        return [], []
    share = min(sum(before[label] for label in lost), 1)
    finding = (
        f"training data have lost {counted(len(lost), 'label')} that made up {share:.1%} of the "
        f"training rows of {name}: {listing(lost)}. Restore the rows, declare a new name in "
        "data.relabel, or list what was dropped on purpose in data.retired"
    )
    if share >= LOST_SHARE - 1e-9:
        return [Check(passed=False, reason=f"the {finding}")], []
    return [], [f"The {finding}."]


def shrink_warnings(rows: int, release: Release | None, name: str | None, unit: str) -> list[str]:
    """Returns a warning if the training set has half the rows that the baseline had, or fewer."""
    before = release.rows.get("train", 0) if release else 0
    warning = (
        f"The training set has shrunk from {counted(before, unit)} for {name} to {rows:,}. Check "
        "that no file is missing or cut off."
    )
    return [warning] if rows <= before / 2 else []


def leak_warnings(
    held_out: list[str] | float, release: Release | None, name: str | None
) -> list[str]:
    """Returns a warning if `data.eval` may now hold rows that the baseline was trained on.

    Shares of one table are nested, so only a larger share takes such rows in.
    """
    if not release:
        return []
    data = release.spec["data"]
    if isinstance(held_out, list):
        may_leak = not set(held_out).isdisjoint(data["train"])
    else:
        may_leak = isinstance(data["eval"], list) or held_out > data["eval"]
    warning = (
        f"data.eval has changed, so {name} may have been trained on these rows, which flatters it."
    )
    return [warning] if may_leak else []
