"""Infers the task and the values of a first spec from a sample of the data."""

import collections
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from components.readers.base import fold
from pipeline.scaffold.samples import (
    SAMPLE_ROWS,
    USUAL_NAMES,
    Sample,
    by_usual_names,
    has_fractions,
    is_number,
    is_running_text,
    is_text,
    longest_columns,
    named_roles,
    read_sample,
    spellings,
)
from schemas import roles
from schemas.errors import InputError, Problem, listing, quote, unknown
from schemas.sections import beir
from schemas.sections.data import FileLayout
from schemas.sections.train import Train
from schemas.tasks import TASKS, TabularOptions

_MOST_NUMBERED_LABELS = 20
_WITH_A_CORPUS = "weft init JUDGMENTS --corpus FILE --queries FILE"
_TELLING_ROLES = {"multimodal": {"query", "boxes"}, "evidence": {"claim", "evidence"}}


@dataclass(frozen=True)
class InferredSpec:
    task: str
    columns: dict[str, str]
    """The column of each role."""
    values: dict[str, Any] = field(default_factory=dict)
    """The values that fill the template."""
    gate: str | None = "default_rules"
    """The name of the template that writes the gate."""
    template: str | None = None
    """The name of the spec's template. By default it is that of the task's kind of data."""
    collection: dict[str, str] = field(default_factory=dict)
    """The files of `corpus` and `queries`, where the data are judgments."""

    @property
    def reads(self) -> str:
        named = ", ".join(f"{quote(column)} as {role}" for role, column in self.columns.items())
        if self.template == "table":
            kinds = ("numbers", "categories", "targets")
            lists = [f"{listing(own)} as {kind}" for kind in kinds if (own := self.values[kind])]
            return "; ".join(filter(None, [*lists, named]))
        is_search = TASKS[self.task].source == "search"
        if self.collection:
            return "judgments, a corpus and queries"
        return named or ("a BEIR folder" if is_search else "documents between blank lines")


def infer_spec(
    path: str, layout: FileLayout, task: str | None, collection: dict[str, str] | None = None
) -> InferredSpec:
    if task and task not in TASKS:
        raise InputError(Problem(unknown("task", task, TASKS), "--task"))
    source = TASKS[task].source if task else None
    if collection:
        if len(collection) < 2 or source not in (None, "search") or beir.is_beir(path):
            message = f"is for retrieve and rerank, and needs both options: {_WITH_A_CORPUS}"
            raise InputError(Problem(message, f"--{next(iter(collection))}"))
        return InferredSpec(task or "retrieve", {}, collection=collection)
    if beir.is_beir(path):
        if source not in (None, "search"):
            raise InputError(Problem(f"is no table, so it cannot train {task}. Name a file.", path))
        return InferredSpec(task or "retrieve", {})
    if source in (None, "documents") and is_running_text(path, layout.encoding, bool(task)):
        return _prose(task or "pretrain", {})
    sample = read_sample(path, layout)
    pairs = by_usual_names(sample, spellings(roles.PAIRS))
    are_ids = {"query_id", "document_id"} <= pairs.keys() and "query" not in pairs
    if are_ids and source in (None, "search") and not any(map(is_text, sample.values())):
        raise InputError(Problem(f"holds judgments. Name their texts too: {_WITH_A_CORPUS}", path))
    task = task or ("retrieve" if {"query", "document"} <= pairs.keys() else _row_task(sample))
    drafter = _table if task == "tabular" else _DRAFTS[TASKS[task].source]
    return drafter(task, sample, path)


def _row_task(sample: Sample) -> str:
    for task, names in _TELLING_ROLES.items():
        if named_roles(task, sample).keys() >= names:
            return task
    named = named_roles("regress", sample) | named_roles("classify", sample)
    if "text" not in named and len(sample) > 3 and not any(map(is_text, sample.values())):
        return "tabular"
    column = named.get("label", "labels")
    # In a column of several labels, 2,14 is no number.
    return "regress" if fold(column) != "labels" and has_fractions(sample[column]) else "classify"


def _refusal(needs: str, sample: Sample, path: str) -> InputError:
    return InputError(Problem(f"needs a header row, {needs}. It has: {listing(sample)}.", path))


def _rows(task: str, sample: Sample, path: str) -> InferredSpec:
    """Assigns columns by their names, or else by their length and number of distinct values."""
    options, found = TASKS[task](), named_roles(task, sample)
    needed = [role for role in options.chosen_roles if role.required]

    def free() -> list[str]:
        return [name for name in sample if name not in found.values()]

    singles = [role.name for role in options.chosen_roles if role.kind in ("text", "parse")]
    lacking = [role.name for role in needed if role.name in singles and role.name not in found]
    found.update(zip(lacking, longest_columns(sample, free(), len(lacking)), strict=False))
    distinct = {name: len(set(sample[name]) - {""}) for name in free()}
    repeating = [name for name, count in distinct.items() if 1 < count < len(sample[name])]
    for role in (role for role in needed if role.name == "label" and repeating):
        choose = max if role.kind == "number" else min
        found.setdefault("label", choose(repeating, key=distinct.__getitem__))
    if not found.keys() >= {role.name for role in needed}:
        needs = f"and columns for {listing(role.name for role in needed)} (or give another --task)"
        raise _refusal(needs, sample, path)

    columns = {role.name: found[role.name] for role in options.chosen_roles if role.name in found}
    texts = [sample[found[name]] for name in singles if name in found]
    lengths = sorted(sum(map(len, row)) for row in zip(*texts, strict=True))
    # A word piece is about four characters.
    tokens = lengths[int(0.95 * (len(lengths) - 1))] / 4
    train = Train(**options.defaults.get("train", {}))
    values: dict[str, object] = {
        "max_length": next((limit for limit in (128, 256) if tokens <= limit), 512),
        # A small table needs more passes to get enough steps.
        "epochs": min(max(math.ceil(10_000 / len(lengths)), train.epochs), 10),
        "batch_size": train.batch_size,
        "metric": options.main_metric[0],
    }
    return _gated(InferredSpec(task, columns, values), sample)


def _table(task: str, sample: Sample, path: str) -> InferredSpec:
    """Without a usual name, the last column is the one to predict."""
    columns = by_usual_names(sample, {role: USUAL_NAMES[role] for role in ("label", "id")})
    goal = columns.setdefault("label", list(sample)[-1])
    inputs = [name for name in sample if name not in columns.values() and not is_text(sample[name])]
    if not inputs:
        raise _refusal("a column to predict, and others of numbers or categories", sample, path)
    numbers = [name for name in inputs if is_number(sample[name])]
    is_amount = is_number(sample[goal]) and len(set(sample[goal])) > _MOST_NUMBERED_LABELS
    targets = [columns.pop("label")] if is_amount or has_fractions(sample[goal]) else []
    options = TabularOptions(
        numbers=numbers, categories=[n for n in inputs if n not in numbers], targets=targets
    )
    values = options.model_dump(include={"numbers", "categories", "targets"})
    values["metric"] = options.main_metric[0]
    values["epochs"] = min(math.ceil(10 * SAMPLE_ROWS / len(sample[goal])), 200)
    return _gated(InferredSpec(task, columns, values, template="table"), sample)


def _gated(drafted: InferredSpec, sample: Sample) -> InferredSpec:
    if drafted.values["metric"] != "accuracy":
        return drafted
    column = drafted.columns["label"]
    labels = collections.Counter(filter(None, sample[column]))
    commonest = max(labels.values()) / labels.total()
    values = {"label": column, "at_least": round(commonest + (1 - commonest) / 10, 3)}
    return replace(drafted, values=drafted.values | values, gate="label_rules")


def _search(task: str, sample: Sample, path: str) -> InferredSpec:
    columns = by_usual_names(sample, spellings(roles.PAIRS))
    if not {"query", "document"} <= columns.keys():
        needs = f"and the columns query and document (or: {_WITH_A_CORPUS})"
        raise _refusal(needs, sample, path)
    return InferredSpec(task, columns)


def _documents(task: str, sample: Sample, path: str) -> InferredSpec:
    if not sample:
        raise _refusal("and a column of texts", sample, path)
    named = by_usual_names(sample, spellings([roles.PROSE]))
    return _prose(task, named or {"text": longest_columns(sample, sample)[0]})


def _prose(task: str, columns: dict[str, str]) -> InferredSpec:
    return InferredSpec(task, columns, template=None if TASKS[task].has_encoder else "words")


_DRAFTS: dict[str, Callable[[str, Sample, str], InferredSpec]] = {
    "rows": _rows,
    "search": _search,
    "documents": _documents,
}
