"""Checks a spec, the head of its data and its encoder, without TensorFlow."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import yaml

from components.readers.base import fold
from components.readers.table import Table
from components.readers.tables import open_data
from components.readers.values import role_value
from components.readers.vectors import read_vectors
from pipeline.scaffold.push_checks import unwritable
from schemas.errors import InputError, Key, Problem, counted, listing, unknown
from schemas.sections.base import is_uri
from schemas.sections.gate import TEXT_LENGTH, MustPass, Rule
from schemas.spec.file import SpecFile
from schemas.spec.root import Spec
from schemas.spec.rule_checks import idle_limits
from trainer.encoders import pretrained

HEAD_ROWS = 1000
_FAULTS_A_FILE = 5


@dataclass(frozen=True)
class Checked:
    spec: Spec
    tables: dict[str, list[Table]]
    encoder: pretrained.Pretrained | None
    warnings: list[str] = field(default_factory=list)
    """What does not stop a run, but is unlikely to be meant."""

    def resolved(self) -> str:
        """Returns the spec as YAML, with every default filled in."""
        spec = self.spec.model_dump(mode="json", exclude={"model": self.spec.idle_keys})
        task = self.spec.task
        if not self.spec.data.corpus:
            columns = {role.name: name for role, name in self.tables["train"][0].columns.items()}
            spec["data"]["columns"] = {r: columns[r] for r in columns if r in task.role_names()}
        train = spec["train"]
        if self.encoder:
            usual_rate = self.encoder.config.learning_rate * task.rate_factor
            train["learning_rate"] = train["learning_rate"] or float(f"{usual_rate:.3g}")
        train["monitor"] = train["monitor"] or task.validated[0]
        train["parts"] = task.parts(self.spec.train)
        for name, part in self.spec.train.parts.items():
            given = part.model_dump(exclude_none=True)
            train["parts"][name] = train["parts"].pop(name, {}) | given
        return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)


def check(file: SpecFile) -> Checked:
    """Checks a spec, the first rows of its files, and its encoder.

    Raises:
        InputError: With every problem that was found.
    """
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
    problems.extend(misfits(spec))
    for name in data.tables:
        with collecting():
            tables[name] = open_data(data, name, spec.task.chosen_roles)
    for table in itertools.chain(*tables.values()):
        with collecting():
            problems.extend(_faults(table) if not data.max_rejected else [])
    for table in tables.get(next(n for n in ("queries", "eval", "train") if n in data.tables), []):
        for key, column in _slices(spec):
            with collecting():
                table.find(column, key, is_needed=fold(column) != fold(TEXT_LENGTH))
    problems.extend(_incomplete_examples(spec, tables.get("train", [])))
    encoder = None
    with collecting():
        if spec.task.has_encoder:
            model = spec.model
            encoder = pretrained.find(
                model.encoder,
                subset=model.vocabulary_subset,
                layers=model.layers,
                fetch_weights=False,
            )
            roles = [role.name for table in tables.get("train", []) for role in table.columns]
            problems.extend(encoder.config.misfits(spec.model, roles))
            problems.extend(encoder.lacking(spec.task.special_pieces))
        elif spec.task.vector_file:
            read_vectors(spec.task.vector_file, HEAD_ROWS)
    for name, source in spec.task.other_encoders.items():
        try:
            pretrained.find(source, fetch_weights=False)
        except InputError as error:
            problems.extend(replace(item, key=("task", name)) for item in error.problems)
    teacher = spec.train.teacher and spec.train.teacher.model
    if teacher and not (is_uri(teacher) or os.path.isdir(teacher)):
        message = f"{teacher} is no folder. Name one that `weft run` pushed to."
        problems.append(Problem(message, key=("train", "teacher")))
    problems.extend(_overlaps(tables))
    problems.extend(unwritable(spec.push.to))

    if problems:
        raise InputError(*dict.fromkeys(map(file.locate, problems)))
    warnings = [str(file.locate(problem)) for problem in idle_limits(spec.gate)]
    return Checked(spec, tables, encoder, warnings)


def misfits(spec: Spec) -> list[Problem]:
    """Returns the problems that show without reading any file."""
    return [*spec.task.misfits(spec.data, spec.model), *_unavailable_metrics(spec), *_idle(spec)]


def _idle(spec: Spec) -> Iterator[Problem]:
    """Finds the keys that this task could only ignore."""
    task, runtime = spec.task, spec.runtime
    if spec.train.load_optimizer and not task.has_encoder:
        message = f"reads an encoder's checkpoint, and {task.type} has no encoder. Remove it."
        yield Problem(message, key=("train", "load_optimizer"))
    if spec.train.teacher and not task.imitated:
        message = f"is for tasks that answer a label, and for regress, not {task.type}. Remove it."
        yield Problem(message, key=("train", "teacher"))
    if spec.data.unlabelled and not spec.train.teacher:
        message = "needs train.teacher, whose answers stand in for the labels. Add it."
        yield Problem(message, key=("data", "unlabelled"))
    if spec.data.retired and not any(
        r.name == "label" and r.is_category for r in task.chosen_roles
    ):
        message = f"lists labels, and this {task.type} task has none. Remove it."
        yield Problem(message, key=("data", "retired"))
    for index, rule in enumerate(spec.gate):
        if isinstance(rule, Rule) and rule.label and "precision_macro" not in task.reported:
            message = (
                f"this {task.type} task answers no label. Name one of: {listing(task.reported)}."
            )
            yield Problem(message, key=("gate", index, "label"))
    if spec.train.monitor in task.unvalidated:
        message = f"only the gate measures {spec.train.monitor}. Name {listing(task.validated)}."
        yield Problem(message, key=("train", "monitor"))
    if runtime.split == "model" and task.shard_count < (devices := runtime.replicas or 2):
        message = (
            f"a model of {counted(task.shard_count, 'shard')} cannot be divided among {devices} "
            "devices. Raise task.shards, which lstm_lm and seq2seq have, or remove this key."
        )
        yield Problem(message, key=("runtime", "split"))


def _slices(spec: Spec) -> Iterator[tuple[Key, str]]:
    for index, column in enumerate(spec.evaluate.slices):
        yield ("evaluate", "slices", index), column
    for index, rule in enumerate(spec.gate):
        if isinstance(rule, Rule) and rule.slice:
            yield ("gate", index, "slice"), rule.slice


def _unavailable_metrics(spec: Spec) -> Iterator[Problem]:
    named: dict[Key, str | None] = {("train", "monitor"): spec.train.monitor}
    for index, rule in enumerate(spec.gate):
        named["gate", index, "metric"] = rule.metric if isinstance(rule, Rule) else None
    for key, metric in named.items():
        if metric and (reason := spec.task.why_not(metric, spec.evaluate.depth or spec.task.depth)):
            yield Problem(f"{metric} {reason}", key=key)


def _incomplete_examples(spec: Spec, tables: list[Table]) -> Iterator[Problem]:
    present = {name for table in tables for name in table.role_names}
    roles = [r for r in spec.task.chosen_roles if r.served and (r.required or r.name in present)]
    inputs = [role.name for role in roles]
    for index, rule in enumerate(spec.gate):
        for number, example in enumerate(rule.examples if isinstance(rule, MustPass) else ()):
            key = ("gate", index, "examples", number)
            if not all(isinstance(example.get(name), str) for name in inputs):
                yield Problem(f"needs a text for each input: {listing(inputs)}.", key=key)
            elif len(example) == len(inputs):
                yield Problem(
                    f"expects nothing. Add one of: {listing(spec.task.outputs)}.", key=key
                )
            for role in (role for role in roles if isinstance(example.get(role.name), str)):
                try:
                    role_value(role, example[role.name], spec.data)
                except ValueError as error:
                    yield Problem(str(error), key=(*key, role.name))
            for name in example.keys() - {*inputs, *spec.task.outputs}:
                yield Problem(unknown("key", name, [*inputs, *spec.task.outputs]), key=(*key, name))


def _faults(table: Table) -> list[Problem]:
    head = list(itertools.islice(table.rows(), HEAD_ROWS))
    faults = [Problem(row.fault, table.path, row.line) for row in head if row.fault]
    if len(faults) <= _FAULTS_A_FILE:
        return faults
    message = (
        f"{len(faults):,} of its first {len(head):,} rows cannot be used. Fix them, or let "
        "data.max_rejected allow a share of rows to be left out."
    )
    return [*faults[:_FAULTS_A_FILE], Problem(message, table.path)]


def _overlaps(tables: dict[str, list[Table]]) -> Iterator[Problem]:
    """Finds files that are in two splits. A glob such as `data/*.csv` easily causes that."""
    owners: dict[str, str] = {}
    for name, files in tables.items():
        for table in files:
            if (owner := owners.setdefault(table.path, name)) != name:
                message = f"{table.path} is also in data.{owner}. Give each split its own files."
                yield Problem(message, key=("data", name))
