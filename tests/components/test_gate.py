import math

import pytest

from components.evaluator.gate import judge
from schemas.spec import Rule


@pytest.mark.parametrize(
    ("value", "bounds", "blessed", "reasons"),
    [
        (0.9, {"at_least": 0.9}, True, ["auc 0.9000 is at least 0.9"]),
        (0.89999, {"at_least": 0.9}, False, ["auc 0.89999 is below 0.9"]),
        (0.5, {"at_most": 0}, False, ["auc 0.5000 is above 0"]),
        (
            0.95,
            {"at_least": 0.5, "at_most": 0.9},
            False,
            ["auc 0.9500 is at least 0.5", "auc 0.9500 is above 0.9"],
        ),
        (math.nan, {"at_most": 1}, False, ["auc is undefined on the eval rows"]),
    ],
)
def test_bounds(value, bounds, blessed, reasons):
    verdict = judge({"accuracy": 1.0, "auc": value}, [Rule(metric="auc", **bounds)])
    assert (verdict.blessed, [check.reason for check in verdict.checks]) == (blessed, reasons)


def test_without_rules_there_is_still_a_verdict():
    verdict = judge({"accuracy": 0.1}, [])
    assert (verdict.blessed, verdict.checks[0].reason) == (True, "the spec sets no rules")
    assert not judge({"accuracy": math.nan}, []).blessed
