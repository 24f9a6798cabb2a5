"""Compares the candidate with answers that ignore the inputs."""

import math

import numpy as np

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.limits import CONFIDENCE, Measurement
from schemas.artifacts.manifests import Check
from schemas.errors import counted
from schemas.tasks.base import Better

RANDOM_ORDER = "a random order"


def trivial_answers(sample: Sample) -> dict[str, np.ndarray]:
    """Returns the observations of each trivial way to answer, by title."""
    if RANDOM_ORDER in sample.references:
        return {RANDOM_ORDER: sample.references[RANDOM_ORDER]}
    is_finite = np.isfinite(sample.candidate).all()
    return sample.metrics.trivial(sample.candidate) if is_finite else {}


def beats_trivial(
    sample: Sample, name: str, better: Better, unit: str, confidence: float | None = None
) -> Check | None:
    """Checks that the candidate clearly beats the best trivial answer.

    It does if its lead is significant. Since few rows can never show that, it also does if it
    makes at most half the error, unless `confidence` asks for the bound alone.

    Returns:
        The check, or None if no trivial answer has this metric.
    """
    sign, once = 1 if better == "higher" else -1, np.ones((1, len(sample)))
    answers = trivial_answers(sample)
    values = {title: sample.metrics.weighted(name, own, once)[0] for title, own in answers.items()}
    defined = [title for title, value in values.items() if not math.isnan(value)]
    if not defined:
        return None
    title = max(defined, key=lambda title: sign * values[title])
    value, trivial = sample.values[name], values[title]
    is_ahead = passed = sign * (value - trivial) > 1e-9
    if better == "lower":
        halves_error = value <= trivial / 2
    else:
        halves_error = name not in sample.metrics.unbounded and 1 - value <= (1 - trivial) / 2
    if is_ahead and (confidence or not halves_error):
        pair = Sample(sample.metrics, sample.candidate, answers[title])
        compared = pair.compare(name, 1 - (confidence or CONFIDENCE))
        passed = (Measurement(name, better, compared).gain.low or 0) > 0
    verdict = "better" if passed else "no better"
    reason = f"{name} is {value:.4f}, which is {verdict} than {title} ({trivial:.4f})"
    if is_ahead and not passed:
        reason += f" once chance is allowed for, on {counted(len(sample), f'eval {unit}')}"
    return Check(passed=bool(passed), reason=reason)
