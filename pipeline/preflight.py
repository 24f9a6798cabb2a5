"""Checks a spec, the head of its data and its encoder, without TensorFlow."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from components.readers.table import Table, open_tables
from schemas.errors import InputError, Problem
from schemas.section import is_uri
from schemas.spec import Spec
from schemas.spec_file import SpecFile
from trainer.bert import pretrained

HEAD_ROWS = 1000
_FAULTS_A_FILE = 5


@dataclass(frozen=True)
class Checked:
    spec: Spec
    tables: dict[str, list[Table]]
    encoder: pretrained.Pretrained

    def resolved(self) -> str:
        """Gives the spec as YAML, with every default filled in."""
        spec = self.spec.model_dump(mode="json")
        columns = self.tables["train"][0].columns
        spec["data"]["columns"] = {role.name: column for role, column in columns.items()}
        train = spec["train"]
        train["learning_rate"] = train["learning_rate"] or self.encoder.config.learning_rate
        train["monitor"] = train["monitor"] or next(iter(self.spec.task.metrics))
        return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)


def check(file: SpecFile) -> Checked:
    """Raises one `InputError` with every problem found."""
    spec, problems = file.validate()
    if spec is None:
        raise InputError(*problems)

    @contextlib.contextmanager
    def collecting() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            problems.extend(error.problems)

    data, tables = spec.data, {}
    for name, patterns in data.tables.items():
        with collecting():
            tables[name] = open_tables(patterns, ("data", name), data, spec.task.roles)
    for table in itertools.chain(*tables.values()):
        with collecting():
            problems.extend(_faults(table) if not data.max_rejected else [])
    for table in tables.get("eval" if "eval" in data.tables else "train", []):
        for index, column in enumerate(spec.evaluate.slices):
            with collecting():
                table.find(column, ("evaluate", "slices", index))
    with collecting():
        encoder = pretrained.find(spec.model.encoder, fetch_weights=False)
        roles = [role.name for table in tables.get("train", []) for role in table.columns]
        problems.extend(encoder.config.misfits(spec.model, roles))
    problems.extend(_overlaps(tables))
    problems.extend(_unwritable(spec.push.to))

    if problems:
        raise InputError(*dict.fromkeys(map(file.locate, problems)))
    return Checked(spec, tables, encoder)


def _faults(table: Table) -> list[Problem]:
    head = list(itertools.islice(table.rows(), HEAD_ROWS))
    faults = [Problem(row.fault, table.path, row.line) for row in head if row.fault]
    if len(faults) <= _FAULTS_A_FILE:
        return faults
    message = (
        f"{len(faults):,} of its first {len(head):,} rows cannot be used. Mend them, or let "
        "data.max_rejected allow a share of rows to be left out."
    )
    return [*faults[:_FAULTS_A_FILE], Problem(message, table.path)]


def _overlaps(tables: dict[str, list[Table]]) -> Iterator[Problem]:
    """A glob such as `data/*.csv` easily takes the test file in."""
    owners: dict[str, str] = {}
    for name, files in tables.items():
        for table in files:
            if (owner := owners.setdefault(table.path, name)) != name:
                message = f"{table.path} is also in data.{owner}. Give each split its own files."
                yield Problem(message, key=("data", name))


def _unwritable(folder: str) -> Iterator[Problem]:
    """Better said now than after training."""
    if is_uri(folder):
        return
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        yield Problem(f"{folder} is no folder that can be written to.", key=("push", "to"))
