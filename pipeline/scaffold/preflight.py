"""Checks a spec, the head of its data and its encoder, without TensorFlow."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import yaml

from components.evaluation.report.tracking import tracker
from components.readers.base import fold
from components.readers.table import Table
from components.readers.triplets import Triplets
from components.readers.values import role_value
from components.readers.vectors import read_vectors
from pipeline import variables
from pipeline.scaffold import index_checks, runner_checks, tune_checks
from pipeline.scaffold.data_checks import HEAD_ROWS, Head, check_data
from pipeline.scaffold.encoder_checks import unreadable_texts
from pipeline.scaffold.push_checks import unusable_stores, unwritable
from pipeline.scaffold.vector_checks import missing_prefixes, vector_misfits
from schemas.errors import InputError, Key, Problem, counted, listing, unknown
from schemas.sections.base import is_uri
from schemas.sections.gate import TEXT_LENGTH, MustPass, Rule, is_must_find
from schemas.sections.variables import secret_problems
from schemas.spec.file import SpecFile
from schemas.spec.root import Spec
from schemas.spec.rule_checks import idle_limits
from schemas.steps import recipe
from schemas.steps.training import FEW_ROWS
from trainer.encoders import pretrained
from trainer.encoders.tag_heads import unmatched_labels

_VARIABLE_KEYS = (("runtime", "env"), ("runtime", "secrets"))


@dataclass(frozen=True)
class Checked:
    spec: Spec
    tables: dict[str, list[Table]]
    encoder: pretrained.Pretrained | None
    warnings: list[str] = field(default_factory=list)
    """What does not stop a run, but is unlikely to be meant."""
    heads: dict[str, Head] = field(default_factory=dict)
    """The rows that were read of each table."""

    def resolved(self) -> str:
        """Returns the spec as YAML, with every default filled in."""
        spec = self.spec.model_dump(mode="json", exclude={"model": self.spec.idle_keys})
        spec["runtime"] |= self.spec.runtime.variables_as_written
        task = self.spec.task
        if not self.spec.data.corpus:
            table = self.tables["train"][0]
            columns: dict[str, object] = {role.name: name for role, name in table.columns.items()}
            if table.label_columns:
                columns["label"] = self.spec.data.columns["label"]
            if isinstance(table.reader, Triplets):
                del columns["label"]
                columns |= table.reader.columns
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
        text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)
        chosen = recipe.recipe_of(self.spec)
        if chosen.chooses_epochs and chosen.fits_head and not self.spec.train.learning_rate:
            note = f"  # unless you set it, half of this for under {FEW_ROWS:,} rows"
            text = re.sub(r"(?m)^  learning_rate: .*", lambda line: line[0] + note, text)
        return text


def check(file: SpecFile, rows: int = 0, workdir: str | None = None) -> Checked:
    """Checks a spec, the first rows of its files, and its encoder.

    Args:
        file: The spec.
        rows: How many rows of each table to read, if more than `HEAD_ROWS` of each file.
        workdir: The work folder, if it is not the one beside the spec.

    Raises:
        InputError: With every problem that was found.
    """
    variables.adopt(file)
    spec, problems = file.validate()
    if spec is None:
        raise InputError(*problems)
    unset = secret_problems(spec.runtime.secrets)
    # Without its variables, the checks below might ask another store than the one that is meant.
    if unset or any(problem.key[:2] in _VARIABLE_KEYS for problem in problems):
        raise InputError(*problems, *map(file.locate, unset))
    if unusable := list(unusable_stores(spec)):
        problems += [*unusable, *unwritable(spec.push.to, spec.push.enabled)]
        raise InputError(*dict.fromkeys(map(file.locate, problems)))

    @contextlib.contextmanager
    def collecting() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            problems.extend(error.problems)

    data, found = spec.data, check_data(spec, rows)
    tables = found.tables
    problems += [*misfits(spec), *found.problems]
    sliced = next((name for name in ("queries", "eval", "train") if name in data.tables), "")
    for table in tables.get(sliced, []) if "eval" not in data.synthetic else ():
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
            problems.extend(vector_misfits(spec, encoder))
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
    problems.extend(tune_checks.obstacles(spec, file.overridden))
    problems.extend(tune_checks.in_any_trial(spec, misfits))
    problems.extend(tune_checks.in_any_trial(spec, tune_checks.encoder_problems))
    problems.extend(_overlaps(tables))
    problems.extend(index_checks.too_large(spec, tables.get("corpus", [])))
    problems.extend(unwritable(spec.push.to, spec.push.enabled))
    problems.extend(runner_checks.without_weft(spec.runtime))
    problems.extend(runner_checks.unreachable_root(spec.runtime, workdir or file.folder))
    if spec.runtime.mlflow and not tracker.is_installed():
        problems.append(Problem(tracker.NOT_INSTALLED, key=("runtime", "mlflow")))

    if problems:
        raise InputError(*dict.fromkeys(map(file.locate, problems)))
    doubts = [
        *idle_limits(spec.gate),
        *missing_prefixes(spec, encoder),
        *runner_checks.doubts(spec),
    ]
    doubts += unreadable_texts(spec, encoder.vocabulary, found.heads) if encoder else []
    if encoder and encoder.usage.token_head == spec.task.type == "tag":
        doubts += unmatched_labels(encoder.config.id2label, found.heads["train"].survey.labels)
    warnings = [str(file.locate(problem)) for problem in doubts]
    return Checked(spec, tables, encoder, warnings + found.warnings, found.heads)


def misfits(spec: Spec) -> list[Problem]:
    """Returns the problems that show without reading any file."""
    of_task = spec.task.misfits(spec.data, spec.model)
    of_task += spec.export.misfits(spec.task.type)
    of_index = index_checks.misfits(spec, _slices(spec))
    return [*of_task, *recipe.misfits(spec), *_unavailable_metrics(spec), *_idle(spec), *of_index]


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
    has_classes = any(r.name == "label" and r.is_category for r in task.chosen_roles)
    if spec.data.label_names and not has_classes:
        message = f"names classes, and this {task.type} task has none. Remove it."
        yield Problem(message, key=("data", "label_names"))
    elif spec.data.label_names and isinstance(spec.data.columns.get("label"), list):
        message = "is not used, as the columns give the labels their names. Remove it."
        yield Problem(message, key=("data", "label_names"))
    measures_labels = "precision_macro" in task.reported or "entities" in task.listed
    if spec.data.offsets != "auto" and not any(role.of for role in task.chosen_roles):
        message = f"is for spans, and this {task.type} task has none. Remove it."
        yield Problem(message, key=("data", "offsets"))
    for index, rule in enumerate(spec.gate):
        if isinstance(rule, Rule) and rule.label and not measures_labels:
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
            elif spec.task.type == "retrieve" and is_must_find(example):
                yield from index_checks.must_find_faults(spec, example, key)
                continue
            elif len(example) == len(inputs):
                yield Problem(
                    f"expects nothing. Add one of: {listing(spec.task.outputs)}.", key=key
                )
            for role in (role for role in roles if isinstance(example.get(role.name), str)):
                try:
                    role_value(role, example[role.name], spec.data)
                except ValueError as error:
                    yield Problem(str(error), key=(*key, role.name))
            if "abstained" in example and not getattr(spec.task, "abstention", None):
                yield Problem("needs task.abstain. Add that.", key=(*key, "abstained"))
            for name in example.keys() - {*inputs, *spec.task.outputs}:
                yield Problem(unknown("key", name, [*inputs, *spec.task.outputs]), key=(*key, name))


def _overlaps(tables: dict[str, list[Table]]) -> Iterator[Problem]:
    """Finds files that are in two splits. A glob such as `data/*.csv` easily causes that."""
    owners: dict[str, str] = {}
    for name, files in tables.items():
        for table in files:
            if (owner := owners.setdefault(table.path, name)) != name:
                message = f"{table.path} is also in data.{owner}. Give each split its own files."
                yield Problem(message, key=("data", name))
