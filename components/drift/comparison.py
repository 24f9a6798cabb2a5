"""Compares a sample with a reference in each aspect, and decides which have drifted."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse

from components.data.aspects import WORDS, aspect_values
from components.data.lengths import length_band
from components.data.strangers import KnownWords
from components.drift.reference import Reference, abstention, counted_as
from components.drift.sample import Sample, repeat_key
from components.drift.shift_test import Shift, shift_test
from schemas.artifacts.reference import HeldOutAnswers
from schemas.artifacts.traffic import LONGEST_TEXT
from schemas.roles import Role

FALSE_ALARMS = 0.02
"""The chance of any alarm on unchanged data that the tests aim at. They share it equally."""
LEAST_DISTANCE = 0.05
"""A smaller change is no drift, however sure it is."""
_BANDS = 5
"""Confidences and scores are compared in this many bands, which the reference fills equally."""

Kind = Literal["words", "bands", "names", "rate", "confidence"]
"""`bands` have an order. Of a `rate` or of `confidence`, only a rise in the first value counts."""


class Aspect(NamedTuple):
    """One thing to compare, such as the texts' lengths."""

    name: str
    kind: Kind
    reference: Mapping[str, int]
    """How often the reference has each value. Bands are in order."""
    values: Sequence[Sequence[str]]
    """The values of each row of the sample."""
    units: Sequence[object]
    """For each row, what it shares with its repeats, which are no independent evidence."""


class Finding(NamedTuple):
    """The result for one aspect."""

    name: str
    kind: Kind
    shares: dict[str, tuple[float, float]]
    """Each value's share in the reference, and in the sample."""
    shift: Shift
    drifted: bool


def compare(reference: Reference, sample: Sample, roles: Sequence[Role]) -> list[Finding]:
    """Returns a finding for each aspect that both sides have."""
    aspects = list(_input_aspects(reference, sample, roles))
    if reference.answers:
        units = [tuple(repeat_key(row[role.name]) for role in roles) for row in sample.rows]
        is_text = any(role.is_text for role in roles)
        aspects += _answer_aspects(
            reference.answers, sample, units if is_text else range(len(units))
        )
    aspects = [own for own in aspects if sum(own.reference.values()) and any(own.values)]
    return [_finding(aspect, FALSE_ALARMS / len(aspects)) for aspect in aspects]


def _input_aspects(reference: Reference, sample: Sample, roles: Sequence[Role]) -> Iterator[Aspect]:
    for role in roles:
        column = [row[role.name] for row in sample.rows]
        # A table's values repeat by nature, so each of its rows counts.
        units = list(map(repeat_key, column)) if role.is_text else range(len(column))
        cells = [aspect_values(role, value) for value in column]
        for name in (own for own in cells[0] if own in reference.profile):
            values = [counted_as(name, cell[name]) for cell in cells]
            if name.endswith(WORDS):
                yield Aspect(name, "words", reference.profile[name], values, units)
            else:
                stored_bands = reference.profile[name]
                named = _as_recorded if role.is_text else str
                counts: dict[str, int] = collections.Counter()
                for band in sorted({*stored_bands, *itertools.chain(*values)}, key=_place):
                    counts[named(band)] += stored_bands.get(band, 0)
                values = [list(map(named, own)) for own in values]
                yield Aspect(name, "bands", counts, values, units)
        if stored := reference.familiarity.get(role.name):
            known = KnownWords(stored)
            counts = {"strangers": stored.strangers, "familiar": stored.texts - stored.strangers}
            values = [["strangers" if known.is_stranger(text) else "familiar"] for text in column]
            yield Aspect(f"{role.name} strangers", "rate", counts, values, units)


def _answer_aspects(
    held_out: HeldOutAnswers, sample: Sample, units: Sequence[object]
) -> Iterator[Aspect]:
    answers = sample.answers
    yield Aspect("answers", "names", held_out.labels, [[own] for own in answers.labels], units)
    if held_out.confidences:
        yield Aspect(
            "confidence", "confidence", *_banded(held_out.confidences, answers.confidences), units
        )
    if held_out.scores:
        yield Aspect("scores", "bands", *_banded(held_out.scores, answers.scores), units)
    counts = {name: held_out.abstentions.get(name, 0) for name in ("abstained", "answered")}
    values = [[abstention(own)] for own in answers.abstained]
    yield Aspect("abstentions", "rate", counts, values, units)


def _banded(
    reference: Sequence[float], values: Sequence[float]
) -> tuple[dict[str, int], list[list[str]]]:
    """Returns the reference's count in each band, and the band of each value."""
    quantiles = np.quantile(reference, np.arange(1, _BANDS) / _BANDS)
    # Rounded, so that the last bits of a float, which differ between runtimes, decide no band.
    edges = sorted({float(f"{edge:.4g}") for edge in quantiles} - {1.0}) or [0.9999]
    names = [f"under {edges[0]:g}", *(f"{a:g} to {b:g}" for a, b in itertools.pairwise(edges))]
    names.append(f"{edges[-1]:g} or more")
    counts = np.bincount(np.digitize(reference, edges), minlength=len(names)).tolist()
    return dict(zip(names, counts, strict=True)), [
        [names[own]] for own in np.digitize(values, edges)
    ]


def _as_recorded(band: str) -> str:
    """Joins the bands of length that a record cannot tell apart, since it cuts long texts."""
    least = _place(length_band(LONGEST_TEXT))
    return f"{least:.0f} or more" if _place(band) >= least else band


def _place(band: str) -> float:
    """Returns the number by which a band such as "32-63" or "about -1.4" is sorted."""
    if band == "missing":
        return np.inf
    return float(band.removeprefix("about ") if band.startswith("about") else band.split("-")[0])


def _finding(aspect: Aspect, significance: float) -> Finding:
    names = list(dict.fromkeys([*aspect.reference, *itertools.chain(*aspect.values)]))
    columns = {name: place for place, name in enumerate(names)}
    units: dict[object, int] = collections.defaultdict(itertools.count().__next__)
    rows = zip(aspect.units, aspect.values, strict=True)
    cells = np.array([(units[unit], columns[value]) for unit, values in rows for value in values])
    table = scipy.sparse.csr_array((np.ones(len(cells)), cells.T), (len(units), len(names)))
    counts = np.array([aspect.reference.get(name, 0) for name in names], float)
    before, now = counts / counts.sum(), np.ravel(table.sum(0)) / len(cells)
    shares = dict(zip(names, zip(before.tolist(), now.tolist(), strict=True), strict=True))

    is_rate = aspect.kind in ("rate", "confidence")
    if is_rate:
        is_first = np.arange(len(names)) == 0
        sides = np.column_stack([is_first, ~is_first]).astype(float)  # [values, 2]
        counts, table = counts @ sides, scipy.sparse.csr_array(table @ sides)
    shift = shift_test(counts, table)
    is_sure = shift.p_value <= significance and shift.excess >= LEAST_DISTANCE
    drifted = is_sure and not (is_rate and now[0] <= before[0])
    return Finding(aspect.name, aspect.kind, shares, shift, drifted)
