"""What may make a comparison with the baseline unfair, to either side."""

from collections.abc import Sequence
from dataclasses import replace

from components.evaluation.gate.rules import Gate
from schemas.artifacts.manifests import Check
from schemas.artifacts.release import Release
from schemas.artifacts.results import Baseline
from schemas.errors import counted, listing
from schemas.sections.gate import AnyRule, metric_rules


def obstacle_checks(baseline: Baseline | None) -> list[Check]:
    if not baseline or not baseline.obstacle:
        return []
    reason = (
        f"{baseline.name}, which is in service, {baseline.obstacle}. Give push.to another "
        "folder, or move that version away"
    )
    return [Check(passed=False, reason=reason)]


def label_checks(
    gate: Gate, rules: Sequence[AnyRule], now: set[str], before: set[str], labels: Sequence[str]
) -> list[Check]:
    """The baseline fails every row of a new label, which could hide a loss on all the others.

    `labels` are the true ones of the eval rows.
    """
    changes = {"new": now - before, "gone": before - now}
    listed = "; ".join(f"{kind}: {listing(sorted(some))}" for kind, some in changes.items() if some)
    if not listed:
        return []
    stated = f"the labels differ from those of {gate.baseline} ({listed})"
    known = now & before
    shared = [
        row
        for row, label in enumerate(labels)
        if label in known or set(label.splitlines()) <= known
    ]
    if not shared:
        remedy = "No eval row has a label of both, so nothing compares. Give push.to another folder"
        return [Check(passed=False, reason=f"{stated}. {remedy}")]
    checks = [
        Check(passed=True, reason=f"{stated}. A row whose label a model lacks counts against it")
    ]
    only_drop = dict.fromkeys(["at_least", "at_most", "min_gain"])
    drops = [
        rule.model_copy(update=only_drop)
        for rule in metric_rules(list(rules))
        if rule.max_drop is not None and rule.slice is None
    ]
    if drops or not metric_rules(list(rules)):
        scope = f"on the {counted(len(shared), 'row')} with a label of both"
        judged = replace(gate, overall=gate.overall.take(shared)).judge(drops)
        checks += [Check(passed=item.passed, reason=f"{scope}, {item.reason}") for item in judged]
    return checks


def leak_warnings(
    held_out: list[str] | float, release: Release | None, name: str | None
) -> list[str]:
    """Shares of one table nest, so only a larger one takes in rows that were trained on."""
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
