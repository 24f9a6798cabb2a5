"""Builds the requests that ServingCheck sends to an export, and checks the responses."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from components.serving import tensors
from components.serving.errors import RequestError
from components.serving.tensors import Arrays
from components.serving.version import DEFAULT
from components.serving.warmup import Inputs
from schemas.artifacts.manifests import Check
from schemas.errors import counted, listing, quote, unknown
from trainer.io.record_io import serialise

TOLERANCE = 1e-4
"""The tolerance for floats. It is relative above 1: float32 cannot hold 10,000 to 4 decimals."""
_FAULTS_SHOWN = 5


class Probe(NamedTuple):
    """A request to one signature, with the outputs that it should return if they are known."""

    signature: str
    feeds: Arrays
    expected: Arrays | None = None

    @property
    def rows(self) -> int:
        return max(map(len, self.feeds.values()))


def build_probes(signatures: Mapping[str, Any], inputs: Inputs, expected: Inputs) -> list[Probe]:
    """Returns a full batch and a single-row probe for each signature.

    Raises:
        ValueError: If the export's signatures do not accept `inputs`.
    """
    asked = {}
    for name, columns in inputs.items():
        if name not in signatures:
            raise ValueError(unknown("signature", name, sorted(signatures)))
        given = {role: _array(values) for role, values in columns.items()}
        try:
            tensors.check_names(given, signatures[name])
        except RequestError as error:
            raise ValueError(f"{name}: {error}") from None
        feeds = {
            role: given[role].astype(tf.as_dtype(info.dtype).as_numpy_dtype)
            for role, info in signatures[name].inputs.items()
        }
        answers = {key: _array(values) for key, values in expected[name].items()}
        asked[name] = Probe(name, feeds, answers)
    if DEFAULT in asked:
        asked = {q.signature: q for q in _as_examples(asked[DEFAULT], signatures)} | asked
    # Without a single-row probe, a constant output that is as long as the batch would pass.
    singles = [
        Probe(name, {role: values[:1] for role, values in question.feeds.items()})
        for name, question in asked.items()
    ]
    return [*asked.values(), *singles]


def wrong_rows(question: Probe, answer: Arrays) -> Iterator[str]:
    """Yields a message for each output that does not have one row for each input row."""
    for key, values in sorted(answer.items()):
        if values.shape[:1] != (question.rows,):
            shape, rows = list(values.shape), counted(question.rows, "row")
            yield f"{question.signature} gives {key} the shape {shape} for {rows}"


def wrong_values(question: Probe, answer: Arrays) -> Iterator[str]:
    """Yields a message for each expected output that is missing or differs."""
    for key, wanted in (question.expected or {}).items():
        place = f"{key} of {question.signature}"
        if key not in answer:
            yield f"{question.signature} has no output {key}, only {listing(sorted(answer))}"
        elif (found := answer[key]).shape != wanted.shape:
            yield f"{place} has the shape {list(found.shape)}, not {list(wanted.shape)}"
        elif (differs := ~_same(found, wanted)).any():
            first = tuple(np.argwhere(differs)[0].tolist())
            got, not_ = _shown(found[first]), _shown(wanted[first])
            count = f"{differs.sum():,} of {differs.size:,} values"
            yield f"{place} differs in {count}: at {list(first)} it is {got}, not {not_}"


def check_from_faults(good: str, bad: str, faults: Iterable[str]) -> Check:
    """Returns a check that passes with the reason `good` if there are no faults."""
    found = list(faults)
    return failed(bad, found) if found else Check(passed=True, reason=good)


def failed(what: str, faults: Iterable[str]) -> Check:
    """Returns a failed check that names the first few faults."""
    distinct = list(dict.fromkeys(faults))
    more = len(distinct) - _FAULTS_SHOWN
    shown = "; ".join(distinct[:_FAULTS_SHOWN]) + (f"; and {more:,} more" if more > 0 else "")
    return Check(passed=False, reason=f"{what}: {shown}")


def _as_examples(default: Probe, signatures: Mapping[str, Any]) -> Iterator[Probe]:
    """Yields probes to check that the `tf.Example` signatures agree with `serving_default`."""
    answers = default.expected or {}
    forms = {
        "serving_examples": ("examples", {key: key for key in answers}),
        "classify": ("inputs", {"scores": "probabilities"}),
        "regress": ("inputs", {"outputs": "score"}),
    }
    rows = zip(*(values.tolist() for values in default.feeds.values()), strict=True)
    examples = [serialise(dict(zip(default.feeds, row, strict=True))) for row in rows]
    for name, (role, sources) in forms.items():
        if name in signatures:
            expected = {
                key: answers[source] for key, source in sources.items() if source in answers
            }
            yield Probe(name, {role: np.array(examples, object)}, expected)


def _array(column: Any) -> np.ndarray:
    values = np.asarray(column)
    if values.dtype.kind not in "OSU":
        return values
    # Convert from the original column, because NumPy's string types drop trailing NULs.
    return np.vectorize(tf.compat.as_bytes, [object])(np.asarray(column, object))


def _same(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if not found.dtype.kind == wanted.dtype.kind == "f":
        return np.asarray(found.astype(object) == wanted.astype(object))
    # NaN equals nothing, so an export that returns it fails even if the trained model did too.
    with np.errstate(invalid="ignore"):
        is_near = np.abs(found - wanted) <= TOLERANCE * np.maximum(1, np.abs(wanted))
    return (found == wanted) | (is_near & np.isfinite(wanted))


def _shown(value: Any) -> str:
    return quote(value.decode(errors="replace")) if isinstance(value, bytes) else str(value)
