"""Puts together what an audit finds in labelled rows, given their frozen vectors."""

import collections
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from components.data import label_checks
from components.labelling import wrong_labels
from components.labelling.confusable_labels import confusable_pairs
from components.labelling.labelled_rows import LabelledRow
from components.labelling.near_duplicates import near_duplicates
from components.readers.values import category_names
from schemas.errors import InputError, Problem, counted
from schemas.roles import Role
from trainer.tasks.linear_probe import unit_length

MOST_CELLS = 200_000_000
"""The most rows times labels. Several arrays of that size are in memory at once."""

Findings = dict[str, Any]


class Audit:
    """The audit of some rows.

    Args:
        rows: The labelled rows of all splits.
        label: The role of their labels.

    Raises:
        InputError: If the rows have fewer than two labels, or too many.
    """

    def __init__(self, rows: Sequence[LabelledRow], label: Role) -> None:
        self._rows, self._role = rows, label
        self._names = [category_names(label, row.label) for row in rows]
        self._counts = collections.Counter(name for names in self._names for name in names)
        self._labels = sorted(self._counts)
        self._plain = [label_checks.plain_text(row.texts.values()) for row in rows]
        size = f"{counted(len(rows), 'labelled row')} and {counted(len(self._labels), 'label')}"
        if len(self._labels) < 2 or len(set(self._plain)) < 2:
            message = f"has {size}. An audit needs different texts, and at least two labels."
            raise InputError(Problem(message, key=("data", "train")))
        if len(rows) * len(self._labels) > MOST_CELLS:
            message = f"has {size}, whose product is over {MOST_CELLS:,}. Audit a part at a time."
            raise InputError(Problem(message, key=("data", "train")))

    @property
    def texts(self) -> list[str]:
        """The texts to embed: each row's first text, and then each row's second, if any."""
        return [row.texts.get(role, "") for role in self._rows[0].texts for row in self._rows]

    def findings(self, vectors: np.ndarray) -> Findings:
        """Returns what `weft audit --json` prints, given a vector for each of `texts`."""
        rows = self._rows
        parts = np.split(vectors, len(rows[0].texts))
        # What two texts have in common is no linear function of their vectors.
        relations = [np.abs(parts[0] - parts[1]), parts[0] * parts[1]] if len(parts) == 2 else []
        joined = unit_length(np.hstack(parts)) if len(parts) > 1 else vectors
        features = np.hstack([joined, *map(unit_length, relations)]) if relations else joined
        scores, suggested, confusable = self._doubts(features)

        conflicts = label_checks.conflicts(self._plain, [row.label for row in rows])
        splits = np.array([row.split for row in rows])
        twins = near_duplicates(self._plain, joined, splits == "eval")
        if len(fitted := np.flatnonzero(splits != "eval")):
            plain, is_held = [self._plain[row] for row in fitted], splits[fitted] == "validation"
            found = near_duplicates(plain, joined[fitted], is_held)
            twins |= {int(fitted[ours]): int(fitted[theirs]) for ours, theirs in found.items()}
        typos = label_checks.typos(self._counts)
        notes = self._notes(conflicts, twins, typos)
        meant = {typo.label: typo.meant for typo in typos}
        return {
            "rows": [
                {
                    **self._described(row, with_split=False),
                    "suggested_label": meant.get(rows[row].label) or suggested[row],
                    "score": round(float(scores[row]), 4),
                    "split": rows[row].split,
                    "note": "; ".join(notes.get(row, ())),
                }
                for row in np.argsort(-scores, kind="stable").tolist()
            ],
            "conflicts": [[self._described(row) for row in group] for group in conflicts],
            "near_duplicates": [list(map(self._described, pair)) for pair in twins.items()],
            "typos": [typo._asdict() for typo in typos],
            "confusable": confusable,
        }

    def _doubts(self, features: np.ndarray) -> tuple[np.ndarray, list[str], list[Findings]]:
        """Returns each row's score and likeliest answer, and the labels that are not distinct."""
        labels, numbers = self._labels, {name: at for at, name in enumerate(self._labels)}
        firsts: dict[str, int] = {}
        groups = np.array([firsts.setdefault(text, row) for row, text in enumerate(self._plain)])
        if self._role.kind == "categories":
            present = np.zeros((len(features), len(labels)), bool)
            for row, names in enumerate(self._names):
                present[row, [numbers[name] for name in names]] = True
            scores, chances = wrong_labels.of_label_sets(features, present, groups)
            sets = ([labels[at] for at in np.flatnonzero(own >= 0.5)] for own in chances)
            return scores, list(map(self._cell, sets)), []
        given = np.array([numbers[row.label] for row in self._rows])
        scores, chances = wrong_labels.of_single_labels(features, given, len(labels), groups)
        confusable = [
            {"labels": [labels[pair.first], labels[pair.second]], "auc": round(pair.auc, 3)}
            for pair in confusable_pairs(chances, given)
        ]
        return scores, [labels[at] for at in chances.argmax(1)], confusable

    def _notes(
        self, conflicts: list[list[int]], twins: dict[int, int], typos: list[label_checks.Typo]
    ) -> dict[int, list[str]]:
        rows, notes = self._rows, collections.defaultdict(list)

        def place(row: int) -> str:
            return f"{os.path.basename(rows[row].file)}:{rows[row].line}"

        for group in conflicts:
            second = next(row for row in group if rows[row].label != rows[group[0]].label)
            for row in group:
                other = second if rows[row].label == rows[group[0]].label else group[0]
                notes[row].append(f"the same text has another label at {place(other)}")
        for row, twin in twins.items():
            notes[row].append(f"nearly the same as the {rows[twin].split} row at {place(twin)}")
        meant = {typo.label: typo.meant for typo in typos}
        for row, names in enumerate(self._names):
            for name in filter(meant.__contains__, names):
                notes[row].append(f"{name} looks like a typo of {meant[name]}")
        return notes

    def _described(self, row: int, with_split: bool = True) -> Findings:
        own = self._rows[row]
        place = {"id": own.id, "file": own.file, "line": own.line}
        split = {"split": own.split} if with_split else {}
        return {**place, **own.texts, "label": self._cell(self._names[row]), **split}

    def _cell(self, names: Sequence[str]) -> str:
        return (self._role.separators[:1] or ",").join(names)
