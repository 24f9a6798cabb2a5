"""Finds the rows of unlabelled files that an export is least sure of."""

import collections
import hashlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from components.data.label_checks import plain_text
from components.labelling import selection
from components.readers.base import fold
from components.readers.table import Row, Table
from components.readers.values import as_text, spelled
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem
from schemas.roles import Role
from trainer import progress
from trainer.io.exported import Exported, batches


class Candidate(NamedTuple):
    uncertainty: float
    file: str
    row: Row
    probabilities: np.ndarray
    guess: list[str]
    """The model's label, or its labels."""


def answered_label(manifest: ExportManifest, folder: str) -> Role:
    """Returns the role of the labels that an export answers, or raises `InputError`."""
    roles = [own for own in manifest.task.chosen_roles if own.name == "label" and own.is_category]
    labels = manifest.vocabularies.get("label", [])
    if not roles or len(labels) < 2 or "probabilities" not in manifest.outputs:
        message = (
            f"this {manifest.task.type} model does not choose among labels. Name a classifier."
        )
        raise InputError(Problem(message, folder))
    return roles[0]


def row_key(values: Mapping[str, Any], inputs: Sequence[Role]) -> bytes:
    """Returns a digest that rows share if their inputs differ only in case or punctuation."""
    plain = plain_text(spelled(values.get(role.name, "")) for role in inputs)
    return hashlib.blake2b(plain.encode(), digest_size=8).digest()


class Pool:
    """The rows that could be labelled. It reads the files once, to count and check them.

    Args:
        tables: The files.
        inputs: The roles that the model reads.
        label_column: The training files' name for the labels. Rows that have one are left out,
            unless all do.
        known: The `row_key` of each row that has been labelled elsewhere.

    Attributes:
        counts: The numbers of rows that are `open`, `labelled`, `repeated` and `empty`.

    Raises:
        InputError: If a row cannot be read.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        inputs: Sequence[Role],
        label_column: str,
        known: Collection[bytes],
    ) -> None:
        self._tables, self._inputs, self._known = tables, inputs, set(known)
        labelled, is_all = set(), True
        for table in tables:
            columns = [own for own in table.reader.names if fold(own) == fold(label_column)]
            for row in table.rows():
                if row.fault:
                    raise InputError(table.problem(row))
                if any(as_text(row.cells.get(own)).strip() not in ("", "[]") for own in columns):
                    labelled.add(row_key(row.values, inputs))
                else:
                    is_all = False
        self.ignores_labels = is_all and bool(labelled)
        self._known |= set() if is_all else labelled
        self.counts = collections.Counter(state for state, _, _ in self._states())

    def rows(self) -> Iterator[tuple[str, Row]]:
        """Yields each open row with the path of its file."""
        return ((path, row) for state, path, row in self._states() if state == "open")

    def _states(self) -> Iterator[tuple[str, str, Row]]:
        seen = set()
        for table in self._tables:
            for row in table.rows():
                key = row_key(row.values, self._inputs)
                if not any(spelled(row.values[role.name]).strip() for role in self._inputs):
                    state = "empty"
                else:
                    state = "labelled" if key in self._known else "open"
                yield "repeated" if state == "open" and key in seen else state, table.path, row
                seen.add(key)


def least_sure(export: Exported, pool: Pool, size: int, is_multi_label: bool) -> list[Candidate]:
    """Returns the `size` open rows with the highest uncertainty. Only these stay in memory."""
    manifest, total = export.manifest, pool.counts["open"]
    labels = manifest.vocabularies["label"]

    def candidates() -> Iterable[Candidate]:
        done = 0
        for batch in batches(pool.rows()):
            columns = {r.name: [row.values[r.name] for _, row in batch] for r in manifest.inputs}
            answers = export.answer(columns)
            chances = answers["probabilities"]
            doubts = selection.uncertainty(chances, is_multi_label)
            for at, (path, row) in enumerate(batch):
                if is_multi_label:
                    chosen = answers["labels"][at][: answers["label_count"][at]]
                    guess = [name.decode() for name in chosen]
                else:
                    guess = [labels[chances[at].argmax()]]
                yield Candidate(float(doubts[at]), path, row, chances[at].copy(), guess)
            done += len(batch)
            progress.report(progress.Counted(done, total))

    return heapq.nlargest(size, candidates(), key=lambda own: own.uncertainty)
