"""Lays out answers for people: beside the input's own columns, with labels by name."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from components.inference import bulk
from components.readers.table import Table
from components.writers.table import kept_names
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem

Answer = dict[str, Any]
_BY_POSITION = ("logits", "probabilities", "labels", "label_count")
"""The outputs of a classifier that a table leaves out, because its other columns say as much."""


def label_names(manifest: ExportManifest) -> list[str]:
    """Returns the labels of `probabilities`, or nothing if the model is no classifier."""
    is_classifier = {"label", "probabilities"} <= set(manifest.outputs)
    return manifest.vocabularies.get("label", []) if is_classifier else []


def checked_top(manifest: ExportManifest, top: int | None) -> int:
    """Returns how many labels to name for each row, which is at most as many as there are."""
    if top is not None and top < 1:
        raise InputError(Problem(f"must be 1 or more. Got {top}.", "--top"))
    if top and not label_names(manifest):
        message = f"names labels, and this {manifest.task.type} model answers none. Remove it."
        raise InputError(Problem(message, "--top"))
    return min(top or 1, len(label_names(manifest)))


def with_top(answers: Iterable[Answer], manifest: ExportManifest, top: int) -> Iterator[Answer]:
    """Adds `top` to each answer: its likeliest labels by name, with their probabilities."""
    labels = label_names(manifest)
    for answer in answers:
        ranked = _ranked(answer, labels)[:top]
        yield answer | {"top": [{"label": name, "probability": own} for name, own in ranked]}


class AnswerTable:
    """The columns and rows of a table of answers.

    Args:
        manifest: The model's manifest.
        tables: The input files.
        theirs: The columns of those files.
        top: How many labels to name, counting the answer itself.
    """

    def __init__(
        self, manifest: ExportManifest, tables: Sequence[Table], theirs: Sequence[str], top: int
    ) -> None:
        self._tables, self._labels, self._top = tables, label_names(manifest), top
        outputs = manifest.answer_keys
        if self._labels:
            others = [own for own in outputs if own not in ("label", "confidence", *_BY_POSITION)]
            ranks = range(2, top + 1)
            runners_up = [f"{name}_{rank}" for rank in ranks for name in ("label", "confidence")]
            outputs = ["label", "confidence", *others, *runners_up]
        self._ours = [*outputs, *["file", "line"] * (len(tables) > 1)]
        self._kept = kept_names(theirs, self._ours)
        self.columns = [*self._kept.values(), *self._ours]

    def rows(self, answers: Iterable[Answer]) -> Iterator[dict[str, Any]]:
        """Yields each input row with its answer. It reads the input files alongside."""
        inputs = (row for table in self._tables for row in bulk.sound_rows(table))
        for answer in answers:
            if (row := next(inputs, None)) is None:
                raise self._changed()
            named = answer | self._by_name(answer) if self._labels else answer
            cells = {kept: row.cells.get(name) for name, kept in self._kept.items()}
            yield cells | {name: named.get(name) for name in self._ours}
        if next(inputs, None):
            raise self._changed()

    def _by_name(self, answer: Answer) -> Answer:
        chances = answer["probabilities"]
        if "labels" in answer:
            # Each label is a decision of its own, and the answer is as sure as the least sure one.
            chosen = set(answer["labels"])
            pairs = zip(self._labels, chances, strict=True)
            confidence = round(min(own if name in chosen else 1 - own for name, own in pairs), 8)
        else:
            chosen, confidence = {answer["label"]}, max(chances)
        found = {"confidence": answer.get("confidence", confidence)}
        ranked = _ranked(answer, self._labels) if self._top > 1 else []
        others = [pair for pair in ranked if pair[0] not in chosen]
        for rank, (name, chance) in enumerate(others[: self._top - 1], 2):
            found |= {f"label_{rank}": name, f"confidence_{rank}": chance}
        return found

    def _changed(self) -> InputError:
        message = "changed while it was being read. Run again once nothing is writing to it."
        return InputError(Problem(message, self._tables[0].path))


def _ranked(answer: Answer, labels: Sequence[str]) -> list[tuple[str, float]]:
    return sorted(zip(labels, answer["probabilities"], strict=True), key=lambda pair: -pair[1])
