"""Judges whether an export that abstains keeps the precision that its spec asks for."""

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.limits import percent
from schemas.artifacts.calibration import Calibration
from schemas.artifacts.manifests import Check
from schemas.errors import counted
from schemas.tasks.classify import Abstain
from trainer.calibration.thresholds import rows_to_show


def precision_check(abstain: Abstain, calibration: Calibration) -> Check:
    """Returns whether the held-out rows showed a threshold to keep the precision."""
    found = calibration.abstention
    assert found
    rows = counted(calibration.rows, f"{calibration.source} row")
    shown = (
        f"{found.right:,} of {counted(found.answered, 'answer')} were right, which shows "
        f"{found.bound:.3f} at {percent(abstain.confidence)} confidence"
    )
    if found.is_met:
        reason = f"the precision {abstain.precision:g} is kept: on {rows}, {shown}"
        return Check(passed=True, reason=reason)
    remedies = "Label more rows or correct wrong labels"
    if (needed := rows_to_show(abstain.precision, abstain.confidence)) > found.answered:
        remedies = f"It takes at least {needed:,} right answers. Label more rows"
    if (reachable := int(found.bound * 100) / 100) > 0:
        remedies += f", or lower task.abstain.precision to {reachable:g}"
    reason = (
        f"the precision {abstain.precision:g} cannot be had: on the surest of {rows}, {shown}. "
        + remedies
    )
    return Check(passed=False, reason=reason)


def precision_warnings(abstain: Abstain, sample: Sample) -> list[str]:
    """Returns a warning if the eval rows contradict the precision, or none of them is answered."""
    if not sample.values["coverage"]:
        return ["The model abstains on every eval row."]
    estimate = sample.compare("answered_accuracy").candidate
    if estimate.high is None or estimate.high >= abstain.precision:
        return []
    return [
        f"On the eval rows, answered_accuracy is {estimate.value:.4f}, clearly below "
        f"task.abstain.precision ({abstain.precision:g}). They may differ from the training rows. "
        "Add rows like them to data.train."
    ]
