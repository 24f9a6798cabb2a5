import types

import pytest

from components.evaluation.gate.drift import drift_warnings
from schemas.artifacts.results import Profile


@pytest.mark.parametrize(
    ("before", "now", "warns"),
    [
        ((500, 500), (800, 200), True),
        ((5, 5), (8, 2), False),  # large, but may be chance
        ((50_000, 50_000), (52_000, 48_000), False),  # certain, but small
        ((500, 500), (500, 500, 300), True),
    ],
)
def test_drift_is_both_large_and_beyond_chance(before, now, warns):
    before, now = ({"label": dict(zip("abc", counts, strict=False))} for counts in (before, now))
    profile = Profile(splits={"train": now}, shared_rows=0)
    warnings = drift_warnings(profile, 9, types.SimpleNamespace(profile=before), "version 1")
    assert ["Drift in label" in warning for warning in warnings] == [True] * warns
