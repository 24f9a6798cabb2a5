"""Judges metrics by the spec's rules."""

import math
from collections.abc import Mapping, Sequence

from schemas.manifests import Check, Verdict
from schemas.spec import Rule


def judge(metrics: Mapping[str, float], rules: Sequence[Rule]) -> Verdict:
    """Every verdict has a reason, also when there is no rule."""
    checks = [check for rule in rules for check in _checks(rule, metrics[rule.metric])]
    if all(map(math.isnan, metrics.values())):
        checks.append(Check(passed=False, reason="the model's answers are not numbers"))
    checks = checks or [Check(passed=True, reason="the spec sets no rules")]
    return Verdict(blessed=all(check.passed for check in checks), checks=checks)


def _checks(rule: Rule, value: float) -> list[Check]:
    if math.isnan(value):
        return [Check(passed=False, reason=f"{rule.metric} is undefined on the eval rows")]
    checks = []
    for bound, sign, within, beyond in (
        (rule.at_least, 1, "at least", "below"),
        (rule.at_most, -1, "at most", "above"),
    ):
        if bound is not None:
            passed = sign * value >= sign * bound
            # Rounding must not print a refusal as "0.9000 is below 0.9".
            shown = f"{value:.4f}" if passed or round(value, 4) != bound else repr(value)
            reason = f"{rule.metric} {shown} is {within if passed else beyond} {bound:g}"
            checks.append(Check(passed=passed, reason=reason))
    return checks
