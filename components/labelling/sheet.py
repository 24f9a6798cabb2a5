"""Lays out the rows to label like a model's training files, so that they can join those."""

import os
from collections.abc import Sequence
from typing import Any

from components.labelling.shortlist import Candidate, row_key
from components.readers.base import fold
from components.readers.table import Table
from components.readers.tables import open_data
from components.readers.values import as_text
from components.writers.table import kept_names
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem
from schemas.roles import Role
from schemas.sections.data import Data, FileLayout
from trainer.io import storage

_ADDED = ("suggested_label", "confidence", "source")
_SPLITS = ("train", "validation", "eval")


class Sheet:
    """The sheet for a model.

    Args:
        manifest: The model's manifest.
        label: The role of its labels.
        data: The `data` section that it was trained on, if that is known.

    Attributes:
        known: The `row_key` of each row that is in those files today.
        warnings: What the user should know about the sheet.
    """

    def __init__(self, manifest: ExportManifest, label: Role, data: Data | None) -> None:
        self._manifest, self._label, self._data = manifest, label, data
        self.known: set[bytes] = set()
        self.warnings: list[str] = []
        self._columns = {
            role: manifest.layout.column(role.name) or role.name
            for role in (*manifest.inputs, label)
        }
        named = manifest.layout.columns.get("label")
        self._label_columns = named if isinstance(named, list) else []
        """The columns of 0s and 1s, if each label has its own."""
        if data is None:
            reason: str | None = "The model is no pushed version, so its data files are not known."
        else:
            reason = self._read_labelled(data)
        if reason:
            self.warnings.append(f"{reason} Rows that are labelled there may be suggested again.")

    @property
    def label_column(self) -> str:
        return ", ".join(self._label_columns) or self._columns[self._label]

    def check_output(self, path: str) -> None:
        """Raises `InputError` if writing to `path` would overwrite labels."""
        if not storage.exists(path):
            return
        layout = FileLayout(columns={"label": self._label_columns or self.label_column})
        try:
            rows = Table(path, layout, [self._label]).rows()
            has_labels = any(row.values.get("label") for row in rows)
        except InputError:
            has_labels = False
        if has_labels or os.path.realpath(path) in map(os.path.realpath, self._data_files()):
            message = "holds labels, which would be lost. Choose another --output."
            raise InputError(Problem(message, path))

    def rows(self, chosen: Sequence[Candidate], pool: Sequence[Table]) -> list[dict[str, Any]]:
        """Returns the sheet's rows, with an empty label and the other columns of `pool`'s files."""
        used = {fold(name) for role, name in self._columns.items() if role != self._label}
        used |= {fold(name) for own in pool for role, name in own.columns.items() if role.served}
        cells = (item for own in chosen for item in own.row.cells.items())
        rest = dict.fromkeys(name for name, cell in cells if as_text(cell))
        # A column that a run would read as a role must be in all training files or in none.
        roles = [name for r in self._manifest.task.chosen_roles for name in (r.name, *r.aliases)]
        kept = kept_names(
            [name for name in rest if name and fold(name) not in used],
            [*self._columns.values(), *self._label_columns, *_ADDED, *roles],
        )
        return [self._row(own, kept) for own in chosen]

    def check_joins(self, path: str, count: int) -> None:
        """Adds a warning unless the spec's `data` section can read the sheet at `path`."""
        layout = self._manifest.layout
        try:
            found = sum(1 for _ in Table(path, layout, self._manifest.inputs).rows())
        except InputError:
            found = None
        if found != count:
            keys = layout.model_dump(exclude_defaults=True).keys() - {"columns", "relabel"}
            named = ", ".join(f"data.{key}" for key in sorted(keys - {"label_case"}))
            self.warnings.append(
                f"The spec reads its files with {named or 'another layout'}, which the sheet does "
                "not fit. Save it like your training files, or paste its rows into one."
            )

    def _row(self, candidate: Candidate, kept: dict[str, str]) -> dict[str, Any]:
        row, chances = candidate.row, candidate.probabilities
        source = f"{os.path.basename(candidate.file)}:{row.line}"
        cells = {fold(name): cell for name, cell in row.cells.items()}
        values: dict[str, Any] = {}
        for role, name in self._columns.items():
            if role.served:
                values[name] = row.values[role.name]
            elif role != self._label:
                usual = {"id": source, "weight": 1}.get(role.kind, "")
                values[name] = as_text(cells.get(fold(name))) or row.values.get(role.name) or usual
        is_single = self._label.kind == "category"
        return {
            **values,
            **dict.fromkeys(self._label_columns or [self.label_column], ""),
            "suggested_label": (self._label.separators[:1] or ",").join(candidate.guess),
            "confidence": round(
                float(chances.max()) if is_single else 1 - candidate.uncertainty / 2, 3
            ),
            "source": source,
            **{new: row.cells.get(name) for name, new in kept.items()},
        }

    def _data_files(self) -> list[str]:
        tables = self._data.tables if self._data else {}
        patterns = [own for name in _SPLITS for own in tables.get(name, ())]
        return [path for own in patterns for path in storage.match(own)]

    def _read_labelled(self, data: Data) -> str | None:
        """Notes the rows and the columns of the data files. Returns why it could not, if so."""
        manifest = self._manifest
        try:
            for name in (name for name in _SPLITS if name in data.tables):
                tables = open_data(data, name, manifest.task.chosen_roles)
                if name == "train":
                    self._columns = self._columns | tables[0].columns
                rows = (row.values for table in tables for row in table.rows())
                self.known.update(row_key(values, manifest.inputs) for values in rows)
        except InputError as error:
            return f"The model's data cannot be read: {error.problems[0]}"
        return None
