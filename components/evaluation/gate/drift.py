"""Warns of training data that are unlike those of the version in service."""

from collections.abc import Mapping

import numpy as np
import scipy.stats

from schemas.artifacts.release import Release
from schemas.artifacts.results import Profile
from schemas.errors import quote

LEAST_DISTANCE = 0.1
"""The smallest total variation that counts as drift: the share of the rows that would change."""
_SIGNIFICANCE = 0.001


def drift_warnings(
    profile: Profile, eval_rows: int, release: Release | None, name: str | None
) -> list[str]:
    """Returns a warning for each aspect of the training data that has drifted from `release`.

    Unless `eval_rows` is 0, one more warning counts those that also occur in the training data.
    """
    warnings = []
    if eval_rows and profile.shared_rows:
        warnings.append(
            f"{profile.shared_rows:,} of {eval_rows:,} eval rows have the inputs of a training "
            "row, which can flatter the metrics."
        )
    for aspect, before in release.profile.items() if release else ():
        if change := _drift(aspect, before, profile.splits["train"].get(aspect, {})):
            warnings.append(
                f"Drift in {aspect} from the data that {name} was trained on: {change}."
            )
    return warnings


def _drift(aspect: str, before: Mapping[str, int], now: Mapping[str, int]) -> str | None:
    """Describes a change that is both large and more than sampling would explain."""
    values = sorted({*before, *now})
    counts = np.array([[side.get(value, 0) for value in values] for side in (before, now)])
    if len(values) < 2 or not counts.sum(1).all():
        return None
    shares = counts / counts.sum(1, keepdims=True)
    moves = np.abs(shares[1] - shares[0])
    distance = moves.sum() / 2
    if distance < LEAST_DISTANCE or scipy.stats.chi2_contingency(counts)[1] > _SIGNIFICANCE:
        return None
    text, most = f"{distance:.0%} of the distribution has moved", int(moves.argmax())
    if aspect.endswith(" words"):
        return text
    return f"{text}; {quote(values[most])} went from {shares[0, most]:.0%} to {shares[1, most]:.0%}"
