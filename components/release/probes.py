"""What ServingCheck asks an export, and how it judges the answers."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from components.serving import tensors
from components.serving.errors import RequestError
from components.serving.tensors import Arrays
from components.serving.version import DEFAULT
from components.serving.warmup import Inputs
from schemas.errors import counted, listing, quote, unknown
from trainer.io.record_io import serialise

TOLERANCE = 1e-4
"""For floats. It is relative above 1, since float32 cannot hold 10,000 to four decimals."""


class Probe(NamedTuple):
    signature: str
    feeds: Arrays
    expected: Arrays | None = None

    @property
    def rows(self) -> int:
        return max(map(len, self.feeds.values()))


def build_probes(signatures: Mapping[str, Any], inputs: Inputs, expected: Inputs) -> list[Probe]:
    """Raises ValueError if the export's signatures do not take `inputs`."""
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
    # A single row too, or a constant output that happens to be as long as the batch would pass.
    singles = [
        Probe(name, {role: values[:1] for role, values in question.feeds.items()})
        for name, question in asked.items()
    ]
    return [*asked.values(), *singles]


def wrong_rows(question: Probe, answer: Arrays) -> Iterator[str]:
    for key, values in sorted(answer.items()):
        if values.shape[:1] != (question.rows,):
            shape, rows = list(values.shape), counted(question.rows, "row")
            yield f"{question.signature} gives {key} the shape {shape} for {rows}"


def wrong_values(question: Probe, answer: Arrays) -> Iterator[str]:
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


def _as_examples(default: Probe, signatures: Mapping[str, Any]) -> Iterator[Probe]:
    """The signatures over `tf.Example`s must agree with `serving_default` on the same rows."""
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
    # From the column again: NumPy's own string types drop trailing NULs.
    return np.vectorize(tf.compat.as_bytes, [object])(np.asarray(column, object))


def _same(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if not found.dtype.kind == wanted.dtype.kind == "f":
        return np.asarray(found.astype(object) == wanted.astype(object))
    # NaN equals nothing, so a model that answers it fails even if the trainer's did too.
    with np.errstate(invalid="ignore"):
        is_near = np.abs(found - wanted) <= TOLERANCE * np.maximum(1, np.abs(wanted))
    return (found == wanted) | (is_near & np.isfinite(wanted))


def _shown(value: Any) -> str:
    return quote(value.decode(errors="replace")) if isinstance(value, bytes) else str(value)
