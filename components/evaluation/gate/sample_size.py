"""Decides whether the eval set is large enough to clear a candidate that looks worse."""

import math

from components.evaluation.gate.limits import CONFIDENCE, ROUNDING, Measurement, percent
from schemas.artifacts.manifests import Check
from schemas.errors import counted

TOLERANCE = 0.1
"""How far beyond a limit the true value of a metric from 0 to 1 may possibly lie."""
RELATIVE_TOLERANCE = 0.2
"""The same for a metric on any other scale, as a share of its value."""


def too_few(
    measured: Measurement, kind: str, limit: float, units: int, unit: str, is_share: bool
) -> Check | None:
    """Returns a refusal if the sample cannot rule out that a limit is missed by far.

    Args:
        measured: A metric by which the candidate looks worse, with bounds at `CONFIDENCE`.
        kind: `max_drop`, or whichever of `at_least` and `at_most` keeps bad values out.
        limit: The limit, which the estimate itself may meet.
        units: The size of the sample.
        unit: What the sample counts, such as "row".
        is_share: Whether the metric lies between 0 and 1.
    """
    value = measured.comparison.candidate
    size = max(abs(value.value), abs(measured.comparison.baseline or 0))
    tolerance = TOLERANCE if is_share else RELATIVE_TOLERANCE * size
    estimate = measured.gain if kind == "max_drop" else value
    sign, worst = (-1, estimate.high) if kind == "at_most" else (1, estimate.low)
    farthest = (-limit if kind == "max_drop" else limit) - sign * tolerance
    if worst is not None and sign * (worst - farthest) >= -ROUNDING:
        return None

    # The margin shrinks with the root of the size, and must fit between the estimate and the
    # farthest value allowed. Where the estimate leaves little room, assume that it is bad luck.
    room = sign * (estimate.value - farthest)
    room = room if room >= tolerance / 2 else tolerance
    ends = [abs(end - estimate.value) for end in (estimate.low, estimate.high) if end is not None]
    margin = max(ends, default=10 * tolerance)
    fewest = math.log(1 - CONFIDENCE) / math.log(1 - TOLERANCE)
    needed = _rounded_up(max(units * (margin / room) ** 2, fewest, 1.5 * units))
    danger = "a value below" if sign > 0 else "a value above"
    if kind == "max_drop":
        danger, farthest = (
            f"a {'drop' if measured.better == 'higher' else 'rise'} of over",
            -farthest,
        )
    reason = (
        f"{measured.change(with_bound=False)}, and with only {counted(units, f'eval {unit}')}, "
        f"{danger} {farthest:.3g} cannot be ruled out at {percent(CONFIDENCE)}. It would take "
        f"about {counted(needed, unit)} to tell. Add more to data.eval, or raise its share"
    )
    return Check(passed=False, reason=reason)


def _rounded_up(count: float) -> int:
    step = 10 ** max(math.floor(math.log10(count)) - 1, 1)
    return math.ceil(count / step) * step
