"""Judges a candidate's metrics and costs by the spec's rules. Every verdict has its reason."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from components.evaluation.gate.bootstrap import Sample
from schemas.artifacts.manifests import Check
from schemas.artifacts.results import Comparison, Estimate
from schemas.errors import counted, listing, quote
from schemas.sections.gate import COSTS, Rule
from schemas.tasks.base import Better

CONFIDENCE = 0.95
_FAILURES_SHOWN = 5
_ROUNDING = 1e-12
"""0.50 - 0.49 is a little over 0.01 in floating point, and must still meet `max_drop: 0.01`."""


@dataclass(frozen=True)
class Gate:
    overall: Sample
    slices: Mapping[str, Mapping[str, Sample]]
    """By column and value."""
    directions: Mapping[str, Better]
    costs: Mapping[str, float]
    baseline: str | None
    """Its name in a reason, such as "version 3"."""

    def judge(self, rules: Sequence[Rule]) -> list[Check]:
        main = next(iter(self.directions))
        if math.isnan(self.overall.values[main]):
            return [
                Check(passed=False, reason=f"{main} is NaN: the model's answers are no numbers")
            ]
        checks = [check for rule in rules for check in self._by_rule(rule)]
        if all(rule.metric in COSTS for rule in rules):
            checks.insert(0, self.not_worse())
        return checks

    def not_worse(self) -> Check:
        """The gate of a spec that has no rule on a metric."""
        main = next(iter(self.directions))
        comparison = self.overall.compare(main, 1 - CONFIDENCE)
        if excuse := self._no_comparison(main, comparison):
            return excuse
        gain = self._gain(main, comparison)
        passed = gain.high is None or gain.high >= -_ROUNDING
        reason = (
            f"{main} {comparison.candidate.value:.4f} is {'not ' * passed}significantly worse than "
            f"{comparison.baseline:.4f} of {self.baseline}"
        )
        if gain.high is not None:
            reason += (
                f" (at {_percent(CONFIDENCE)} confidence the gain is at most {gain.high:+.4f})"
            )
        return Check(passed=passed, reason=reason)

    def _by_rule(self, rule: Rule) -> Iterator[Check]:
        if rule.metric in COSTS:
            cost = Estimate(value=self.costs[rule.metric])
            yield _limit(rule.metric, cost, "at_most", rule.limits["at_most"], None)[1]
            return
        samples = {"": self.overall}
        if rule.slice is not None:
            named = self.slices[rule.slice]
            if rule.value is not None:
                named = {rule.value: named[rule.value]} if rule.value in named else {}
            samples = {value: part for value, part in named.items() if len(part) >= rule.min_rows}
            if not samples:
                yield Check(passed=False, reason=_no_slice(rule, self.slices[rule.slice]))
                return
        # Bonferroni: the bounds of all the slices hold together at the rule's confidence.
        tail = rule.confidence and (1 - rule.confidence) / len(samples)
        compared = {value: part.compare(rule.metric, tail) for value, part in samples.items()}
        for kind, limit in rule.limits.items():
            results = {value: self._check(rule, kind, limit, c) for value, c in compared.items()}
            if rule.slice is None or (kind in ("max_drop", "min_gain") and not self.baseline):
                yield next(iter(results.values()))[1]
            else:
                yield from _summarise(rule, results, len(named) - len(samples))

    def _check(
        self, rule: Rule, kind: str, limit: float, comparison: Comparison
    ) -> tuple[float, Check]:
        """Gives by how much the limit was met too."""
        name, value = rule.metric, comparison.candidate
        if math.isnan(value.value):
            return -math.inf, Check(passed=False, reason=f"{name} is undefined on these rows")
        if kind in ("at_least", "at_most"):
            return _limit(name, value, kind, limit, rule.confidence)
        if excuse := self._no_comparison(name, comparison):
            return math.inf, excuse
        gain = self._gain(name, comparison)
        subject = f"{name} {value.value:.4f} against {comparison.baseline:.4f} of {self.baseline}:"
        if kind == "max_drop":
            return _limit(f"{subject} the drop", _negated(gain), "at_most", limit, rule.confidence)
        slack, check = _limit(f"{subject} the gain", gain, "at_least", limit, rule.confidence)
        if check.passed and slack + limit <= _ROUNDING:
            return slack, Check(passed=False, reason=f"{subject} no gain is shown")
        return slack, check

    def _no_comparison(self, name: str, comparison: Comparison) -> Check | None:
        if comparison.baseline is None:
            return Check(passed=True, reason=f"no earlier version to compare {name} with")
        if math.isnan(comparison.baseline):
            reason = (
                f"{name} of {self.baseline} is undefined on these rows, so nothing compares. Roll "
                "back, or gate on `at_least` alone"
            )
            return Check(passed=False, reason=reason)
        return None

    def _gain(self, name: str, comparison: Comparison) -> Estimate:
        change = comparison.change or Estimate(value=math.nan)
        return change if self.directions[name] == "higher" else _negated(change)


def _limit(
    subject: str, estimate: Estimate, kind: str, limit: float, confidence: float | None
) -> tuple[float, Check]:
    is_floor = kind == "at_least"
    judged = (estimate.low if is_floor else estimate.high) if confidence else estimate.value
    if judged is None:
        return -math.inf, Check(passed=False, reason=f"{subject} has too few rows for a bound")
    slack = judged - limit if is_floor else limit - judged
    passed = slack >= -_ROUNDING
    # Rounding must not print a refusal as "0.9000 is below 0.9".
    shown = f"{judged:.4f}" if passed or round(judged, 4) != limit else repr(judged)
    if confidence:
        shown = f"{estimate.value:.4f}, whose {_percent(confidence)} bound {shown}"
    words = ("at least", "below") if is_floor else ("at most", "above")
    return slack, Check(passed=passed, reason=f"{subject} {shown} is {words[not passed]} {limit:g}")


def _summarise(
    rule: Rule, results: Mapping[str, tuple[float, Check]], skipped: int
) -> Iterator[Check]:
    """Names the slices that failed, or else the one that came nearest."""
    ranked = sorted(results.items(), key=lambda item: (item[1][1].passed, item[1][0]))
    failed = sum(not check.passed for _, check in results.values())
    scope = f"{failed:,} of {len(results):,} slices failed"
    if not failed:
        scope = f"the nearest of {counted(len(results), 'slice')}"
    if skipped:
        scope += f"; {skipped:,} with under {rule.min_rows:,} rows not judged"
    for number, (value, (_, check)) in enumerate(ranked[: min(failed, _FAILURES_SHOWN) or 1]):
        extent = f" ({scope})" if number == 0 and rule.value is None else ""
        reason = f"where {rule.slice} is {quote(value)}, {check.reason}{extent}"
        yield Check(passed=check.passed, reason=reason)


def _no_slice(rule: Rule, slices: Mapping[str, Sample]) -> str:
    remedy = "Add such rows, or lower `min_rows`"
    if rule.value is None:
        return f"no value of {rule.slice} has {rule.min_rows:,} eval rows. {remedy}"
    where = f"where {rule.slice} is {quote(rule.value)}"
    if rule.value in slices:
        return f"{where}, {counted(len(slices[rule.value]), 'row')} are too few. {remedy}"
    return f"there is no eval row {where}. It has: {listing(sorted(slices))}"


def _negated(estimate: Estimate) -> Estimate:
    low, high = (None if end is None else 0 - end for end in (estimate.high, estimate.low))
    return Estimate(value=0 - estimate.value, low=low, high=high)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
