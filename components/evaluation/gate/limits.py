"""Holds one measured value to one limit, and puts the outcome into a sentence."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from components.evaluation.gate.intervals import negated
from schemas.artifacts.manifests import Check
from schemas.artifacts.results import Comparison, Estimate
from schemas.tasks.base import Better

CONFIDENCE = 0.95
ROUNDING = 1e-12
"""0.50 - 0.49 is a little over 0.01 in floating point, and must still meet `max_drop: 0.01`."""


class Outcome(NamedTuple):
    check: Check
    slack: float
    """By how much the limit was met. It is negative for a miss."""


def failure(reason: str) -> Outcome:
    return Outcome(Check(passed=False, reason=reason), -math.inf)


@dataclass(frozen=True)
class Measurement:
    """One metric of the candidate, beside the baseline's if there is one."""

    subject: str
    """What a sentence calls the metric, such as `precision of "fraud"`."""
    better: Better
    comparison: Comparison
    baseline: str | None = None
    """What a sentence calls the baseline, such as "version 3"."""
    confidence: float | None = None
    """The confidence of the comparison's one-sided bounds. Without it, the estimates count."""

    @property
    def gain(self) -> Estimate:
        """The change from the baseline, with the sign that makes an improvement positive."""
        change = self.comparison.change or Estimate(value=math.nan)
        return change if self.better == "higher" else negated(change)

    def against(self, kind: str, limit: float) -> Outcome:
        """Checks a limit of the kind `at_least`, `at_most`, `max_drop` or `min_gain`."""
        if math.isnan(self.comparison.candidate.value):
            return failure(f"{self.subject} is undefined on these rows")
        if kind in ("at_least", "at_most"):
            return self._bounded(kind == "at_least", limit)
        if outcome := self._without_comparison():
            return outcome
        worst = self.gain.low if self.confidence else self.gain.value
        if worst is None:
            return failure(f"{self.subject} has too few rows for a bound")
        slack = worst + limit if kind == "max_drop" else worst - limit
        passed = slack >= -ROUNDING and (kind == "max_drop" or worst > ROUNDING)
        worse, better = ("drop", "gain") if self.better == "higher" else ("rise", "fall")
        if kind == "max_drop":
            rule = f"allows a {worse} of {limit:g}" if limit else f"allows no {worse}"
        else:
            rule = f"requires a {better}" + f" of at least {limit:g}" * bool(limit)
        reason = f"{self.change(_digits(worst, limit, passed))}; the rule {rule}"
        return Outcome(Check(passed=passed, reason=reason), slack)

    def not_worse(self) -> Check:
        """Refuses a candidate that is worse than the baseline even at its most favourable bound."""
        if outcome := self._without_comparison():
            return outcome.check
        passed = self.gain.high is None or self.gain.high >= -ROUNDING
        reason = self.change(with_bound=False)
        if self.gain.value < -ROUNDING:
            reason += f"; that is {'not ' * passed}significantly worse at {percent(CONFIDENCE)}"
        return Check(passed=passed, reason=reason)

    def change(self, digits: int = 4, with_bound: bool = True) -> str:
        """Returns words such as "accuracy rose by 0.0200, from 0.9000 in version 1 to 0.9200"."""
        now, before = self.comparison.candidate.value, self.comparison.baseline or 0.0
        bound = self._worst_case(digits) if with_bound else ""
        if abs(now - before) <= ROUNDING:
            return f"{self.subject} is {now:.4f}, as in {self.baseline}{bound}"
        moved = f"{'rose' if now > before else 'fell'} by {abs(now - before):.{digits}f}{bound}"
        return f"{self.subject} {moved}, from {before:.4f} in {self.baseline} to {now:.4f}"

    def _worst_case(self, digits: int) -> str:
        worst = self.gain.low
        if not self.confidence or worst is None:
            return ""
        if worst >= 0:
            words = "at least"
        elif self.gain.value < -ROUNDING:
            words = "at most"
        else:
            words = f"but it may have {'fallen' if self.better == 'higher' else 'risen'} by"
        return f" ({words} {abs(worst):.{digits}f} at {percent(self.confidence)})"

    def _bounded(self, is_floor: bool, limit: float) -> Outcome:
        estimate, words = self.comparison.candidate, "at least" if is_floor else "at most"
        bound = estimate.low if is_floor else estimate.high
        judged = bound if self.confidence else estimate.value
        if judged is None:
            return failure(f"{self.subject} has too few rows for a bound")
        slack = judged - limit if is_floor else limit - judged
        passed = slack >= -ROUNDING
        shown = f"{judged:.{_digits(judged, limit, passed)}f}"
        if self.confidence:
            shown = f"{estimate.value:.4f} ({words} {shown} at {percent(self.confidence)})"
        reason = f"{self.subject} is {shown}; the rule requires {words} {limit:g}"
        return Outcome(Check(passed=passed, reason=reason), slack)

    def _without_comparison(self) -> Outcome | None:
        if self.comparison.baseline is None:
            reason = f"there is no earlier version to compare {self.subject} with"
            return Outcome(Check(passed=True, reason=reason), math.inf)
        if math.isnan(self.comparison.baseline):
            return failure(
                f"{self.subject} of {self.baseline} is undefined on these rows, so nothing "
                "compares. Roll back, or gate on `at_least` alone"
            )
        return None


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def _digits(value: float, limit: float, passed: bool) -> int:
    """Returns enough decimals that a refused value does not print as the limit itself."""
    differ = (digits for digits in range(4, 13) if round(abs(value), digits) != abs(limit))
    return 4 if passed else next(differ, 4)
