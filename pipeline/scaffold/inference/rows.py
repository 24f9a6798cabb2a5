"""Gives the columns of a table their roles, for the tasks that read one row at a time."""

import collections
import math
import re
import statistics
from collections.abc import Sequence

from components.readers import label_studio
from components.readers.base import fold
from pipeline.scaffold.inference.label_choice import Column, choose_label
from pipeline.scaffold.inference.label_forms import label_settings
from pipeline.scaffold.inference.result import InferredSpec, Seen, column_names, gated
from pipeline.scaffold.samples import (
    SAMPLE_ROWS,
    USUAL_NAMES,
    Sample,
    by_usual_names,
    has_fractions,
    id_column,
    is_list,
    is_number,
    is_text,
    longest_columns,
    named_roles,
    token_count,
)
from schemas.errors import listing, quote
from schemas.sections.train import Train
from schemas.tasks import TASKS, TabularOptions

MOST_NUMBERED_LABELS = 20


def infer_rows(task: str, seen: Seen) -> InferredSpec:
    """Assigns columns by their names, or else by their length and by what the text predicts."""
    options, sample, notes = TASKS[task](), seen.sample, list[str]()
    by_name = {role.name: role for role in options.chosen_roles}
    needed = [role.name for role in options.chosen_roles if role.required]
    singles = [role.name for role in options.chosen_roles if role.kind in ("text", "parse")]
    usual_names = named_roles(task, sample)
    if seen.known.get("text", usual_names.get("text")) != usual_names.get("text"):
        usual_names.pop("text_pair", None)  # It is the pair of a text that is not read.
    found = seen.named(usual_names, list(by_name))

    def free() -> list[str]:
        ignored = label_studio.BOOKKEEPING if "annotation id" in map(fold, sample) else ()
        return [
            name for name in sample if name not in column_names(found) and fold(name) not in ignored
        ]

    lacking = [name for name in needed if name in singles and name not in found]
    found.update(zip(lacking, longest_columns(sample, free(), len(lacking)), strict=False))
    if "id" in by_name and "id" not in found and (own := id_column(sample, free(), seen.is_bare)):
        found["id"] = own
    if "label" in needed and "label" not in seen.known:
        usual, texts = found.pop("label", None), [str(found[n]) for n in singles if n in found]
        label, notes = choose_label(sample, texts, free())
        if label := label or usual:
            found["label"] = _with_names(label, sample)
    if missing := [name for name in needed if name not in found]:
        remedy = "name it with --label, or " if missing == ["label"] else ""
        raise seen.refusal(f"a column for {listing(missing)} ({remedy}give another --task)")
    if "text_pair" in by_name and "text_pair" not in found and "text" not in seen.known:
        others = [
            name for name in free() if is_text(sample[name]) and not is_list(sample[name][:1])
        ]
        notes += _add_pair(
            found, [n for n in others if len(set(sample[n])) > len(sample[n]) / 3], seen
        )

    columns = {name: found[name] for name in by_name if name in found}
    texts = [str(found[name]) for name in singles if name in found]
    lengths = sorted(
        sum(map(token_count, row)) for row in zip(*map(sample.__getitem__, texts), strict=True)
    )
    tokens = lengths[int(0.95 * (len(lengths) - 1))]
    train = Train(**options.defaults.get("train", {}))
    # A small table needs more passes to get enough steps.
    passes = min(max(math.ceil(10_000 / len(lengths)), train.total_steps(1)), 10)
    values: dict[str, object] = {
        "max_length": next((limit for limit in (128, 256) if tokens <= limit), 512),
        "epochs": "auto" if train.epochs == "auto" else passes,
        "batch_size": train.batch_size,
        "metric": options.main_metric[0],
    }
    drafted = InferredSpec(task, columns, values, notes=notes)
    if "label" in columns:
        drafted = drafted.changed(*label_settings(sample, columns["label"], by_name["label"]))
    return _gated_by_sample(drafted, sample)


def _with_names(label: Column, sample: Sample) -> Column:
    """Returns the column with the names of numbered classes, if the table has one beside them."""
    if isinstance(label, str) and is_number(sample[label]):
        for name in sample:
            if fold(name) in (f"{fold(label)} text", f"{fold(label)} name"):
                pairs = set(zip(sample[label], sample[name], strict=True))
                return (
                    name
                    if len(pairs) == len(set(sample[name])) == len(set(sample[label]))
                    else label
                )
    return label


def _add_pair(found: dict[str, Column], others: Sequence[str], seen: Seen) -> list[str]:
    """Reads a second text like the first as its pair, and returns a note on any other."""
    if not others:
        return []
    first, second = (name for name in seen.sample if name in (found["text"], others[0]))
    lengths = sorted(statistics.fmean(map(len, seen.sample[name])) for name in (first, second))
    if re.sub(r"\d", "", first) == re.sub(r"\d", "", second) and lengths[1] < 2.5 * lengths[0]:
        found["text"], found["text_pair"] = first, second
        return [
            f"{quote(first)} and {quote(second)} are read as a pair. For one alone, give --text."
        ]
    return [
        f"The texts in {listing(map(quote, others))} are not read. Give --text for another column, "
        "or --set data.columns.text_pair=COLUMN to read two."
    ]


def infer_table(task: str, seen: Seen) -> InferredSpec:
    """Without a usual name, the last column is the one to predict."""
    sample, notes = seen.sample, []
    usual = by_usual_names(sample, {role: USUAL_NAMES[role] for role in ("label", "id")})
    columns = seen.named(usual, ["label", "id"])
    if "id" not in columns and (own := id_column(sample, list(sample)[:-1])):
        columns["id"] = own
    if "label" not in columns:
        columns["label"] = list(sample)[-1]
        notes.append("Unsure: the last column is predicted. For another, give --label COLUMN.")
    goal = columns["label"]
    inputs = [name for name in sample if name not in columns.values() and not is_text(sample[name])]
    if not inputs or isinstance(goal, list):
        raise seen.refusal("one column to predict, and others of numbers or categories")
    numbers = [name for name in inputs if is_number(sample[name])]
    is_amount = is_number(sample[goal]) and len(set(sample[goal])) > MOST_NUMBERED_LABELS
    targets = [goal] if is_amount or has_fractions(sample[goal]) else []
    columns = {role: own for role, own in columns.items() if own not in targets}
    options = TabularOptions(
        numbers=numbers, categories=[n for n in inputs if n not in numbers], targets=targets
    )
    values = options.model_dump(include={"numbers", "categories", "targets"})
    values["metric"] = options.main_metric[0]
    values["epochs"] = min(math.ceil(10 * SAMPLE_ROWS / len(sample[goal])), 200)
    settings = {"data.no_label": [""]} if "" in sample[goal] and not targets else {}
    drafted = InferredSpec(task, columns, values, template="table", settings=settings, notes=notes)
    return _gated_by_sample(drafted, sample)


def _gated_by_sample(drafted: InferredSpec, sample: Sample) -> InferredSpec:
    labels = sample.get(str(drafted.columns.get("label")), [])
    return gated(drafted, collections.Counter(filter(None, labels)))
