"""Judges a candidate's metrics and costs by the spec's rules. Every verdict has its reason."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.limits import CONFIDENCE, ROUNDING, Measurement, Outcome, failure
from components.evaluation.gate.sample_size import too_few
from components.evaluation.gate.scopes import Scope, scopes_of
from components.evaluation.gate.trivial import beats_trivial
from schemas.artifacts.manifests import Check
from schemas.artifacts.results import Comparison, Estimate
from schemas.errors import counted
from schemas.sections.gate import COSTS, EACH_LABEL, LEAST_ROWS, Rule, metric_rules
from schemas.tasks.base import Better

_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Gate:
    """The measurements that rules are judged on."""

    overall: Sample
    slices: Mapping[str, Mapping[str, Sample]]
    """The parts of `overall`, by column and value."""
    directions: Mapping[str, Better]
    """The metrics, the main one first."""
    costs: Mapping[str, float]
    baseline: str | None
    """What a reason calls the baseline, such as "version 3"."""
    unit: str = "row"
    """What the samples count."""

    @property
    def main(self) -> str:
        return next(iter(self.directions))

    def where(self, is_kept: np.ndarray) -> "Gate":
        """Returns the gate on only those eval rows that `is_kept` marks."""
        slices = {
            column: {value: own for value, part in parts.items() if (own := part.where(is_kept))}
            for column, parts in self.slices.items()
        }
        return replace(self, overall=self.overall.where(is_kept), slices=slices)

    def judge(self, rules: Sequence[Rule]) -> list[Check]:
        """Returns the checks of the rules, after those that hold without being asked for."""
        if math.isnan(self.overall.values[self.main]):
            reason = f"{self.main} is NaN: the model's answers are not numbers"
            return [Check(passed=False, reason=reason)]
        limiting = _limiting(rules)
        whole = [rule for rule in limiting if _is_overall(rule)]
        gained = {rule.metric for rule in whole if rule.min_gain is not None}
        guarded = [name for name in self.guarded(rules) if name not in gained]
        checks = [self.not_worse(name) for name in guarded if self.baseline or not limiting]
        is_limited = self.main in (*guarded, *(rule.metric for rule in whole))
        if not is_limited and len(self.overall) < LEAST_ROWS:
            checks += filter(None, [self._too_few(self.main, "max_drop", 0)])
        return checks + [check for rule in rules for check in self.by_rule(rule)]

    def guarded(self, rules: Sequence[Rule]) -> list[str]:
        """Returns the metrics that must not be significantly worse, though no rule says so.

        That is the main metric if no rule limits any metric. Since asking for a gain must never be
        weaker than that, `min_gain` guards it too, and its own metric. A `max_drop` lifts a guard.
        """
        limiting = _limiting(rules)
        if not limiting:
            return [self.main]
        dropping = {r.metric for r in limiting if _is_overall(r) and r.max_drop is not None}
        gaining = [r for r in limiting if r.min_gain is not None]
        names = [name for r in gaining for name in (self.main, r.metric if _is_overall(r) else "")]
        return [name for name in dict.fromkeys(names) if name and name not in dropping]

    def not_worse(self, name: str | None = None) -> Check:
        """Checks that a metric, by default the main one, is not significantly worse."""
        name = name or self.main
        check = self._overall(name, CONFIDENCE if self._looks_worse(name) else None).not_worse()
        return (check.passed and self._too_few(name, "max_drop", 0)) or check

    def by_rule(self, rule: Rule, needs_rows: bool = True) -> Iterator[Check]:
        """Yields the checks of one rule.

        Args:
            rule: The rule.
            needs_rows: Whether a slice or a label that lacks rows fails the rule.
        """
        if rule.metric in COSTS:
            cost = Comparison(candidate=Estimate(value=self.costs[rule.metric]))
            measured = Measurement(rule.metric, "lower", cost)
            yield measured.against("at_most", rule.limits["at_most"]).check
            return
        if rule.beats_trivial:
            yield self._beats_trivial(rule)
        scopes, skipped, lacking = scopes_of(rule, self.overall, self.slices)
        if lacking:
            yield from [Check(passed=False, reason=lacking)] * needs_rows
            return
        # Bonferroni: the bounds of all the slices and labels hold together at the confidence.
        tail = rule.confidence and (1 - rule.confidence) / len(scopes)
        measurements = [self._measure(scope, tail, rule.confidence) for scope in scopes]
        for kind, limit in rule.limits.items():
            if kind in ("max_drop", "min_gain") and not self.baseline:
                reason = f"there is no earlier version to compare {rule.metric} with"
                yield Check(passed=True, reason=reason)
                continue
            outcomes = [
                scope.placed(
                    failure(why) if (why := scope.flaw(kind)) else own.against(kind, limit)
                )
                for scope, own in zip(scopes, measurements, strict=True)
            ]
            if not _is_overall(rule):
                yield from _summarise(rule, outcomes, skipped)
                continue
            check = outcomes[0].check
            is_estimate = check.passed and not rule.confidence
            yield (is_estimate and self._too_few(rule.metric, kind, limit)) or check

    def _measure(self, scope: Scope, tail: float | None, confidence: float | None) -> Measurement:
        better = self.directions.get(scope.metric, "higher")
        comparison = scope.sample.compare(scope.metric, tail)
        return Measurement(scope.subject, better, comparison, self.baseline, confidence)

    def _overall(self, name: str, confidence: float | None) -> Measurement:
        return self._measure(Scope(self.overall, name), confidence and 1 - confidence, confidence)

    def _looks_worse(self, name: str) -> bool:
        return self._overall(name, None).gain.value < -ROUNDING

    def _too_few(self, name: str, kind: str, limit: float) -> Check | None:
        floor = "at_least" if self.directions[name] == "higher" else "at_most"
        if kind not in ("max_drop", floor) or not self._looks_worse(name):
            return None
        is_share = name not in self.overall.metrics.unbounded
        measured = self._overall(name, CONFIDENCE)
        return too_few(measured, kind, limit, len(self.overall), self.unit, is_share)

    def _beats_trivial(self, rule: Rule) -> Check:
        better = self.directions[rule.metric]
        check = beats_trivial(self.overall, rule.metric, better, self.unit, rule.confidence)
        reason = f"no trivial answer has a {rule.metric}. Put `beats_trivial` on another metric"
        return check or Check(passed=False, reason=reason)


def _limiting(rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in metric_rules(list(rules)) if rule.limits]


def _is_overall(rule: Rule) -> bool:
    return rule.slice is None and rule.label is None


def _summarise(rule: Rule, outcomes: Sequence[Outcome], skipped: int) -> Iterator[Check]:
    """Names the slices or labels that failed, or else the one that came nearest to failing."""
    ranked = sorted(outcomes, key=lambda outcome: (outcome.check.passed, outcome.slack))
    failed, noun = (
        sum(not check.passed for check, _ in outcomes),
        "slice" if rule.slice else "label",
    )
    extent = f"{failed:,} of {counted(len(outcomes), noun)} failed"
    if not failed:
        extent = f"the nearest of {counted(len(outcomes), noun)}"
    if skipped:
        extent += f"; {skipped:,} with under {rule.min_rows:,} rows not judged"
    is_several = rule.label == EACH_LABEL or (rule.slice and rule.value is None)
    for number, (check, _) in enumerate(ranked[: min(failed, _FAILURES_SHOWN) or 1]):
        reason = check.reason + (f" ({extent})" if number == 0 and is_several else "")
        yield Check(passed=check.passed, reason=reason)
