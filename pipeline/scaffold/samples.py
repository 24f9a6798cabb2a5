"""A look at the head of a data file: its columns, what they hold, and their likely roles."""

import heapq
import itertools
import re
import statistics
from collections.abc import Iterable

from components.readers.base import fold
from components.readers.table import (
    extension,
    first_lines,
    is_plain_text,
    open_reader,
    starts_with_header,
)
from components.readers.values import NO_NUMBER, as_name, as_text
from schemas import roles
from schemas.errors import InputError, Problem
from schemas.sections.data import FileLayout
from schemas.tasks import TASKS

SAMPLE_ROWS = 20_000
USUAL_NAMES = {
    "label": [
        "label",
        "labels",
        "class",
        "category",
        "target",
        "sentiment",
        "intent",
        "topic",
        "claim label",
    ],
    "id": ["id", "idx", "uid"],
    "text": ["text", "sentence", "sentence1", "text a", "premise", "question1", "review", "body"],
    "text_pair": ["text pair", "sentence2", "text b", "hypothesis", "question2"],
}

Sample = dict[str, list[str]]
"""Values by column. A BEIR folder and running text have none."""


def read_sample(path: str, layout: FileLayout) -> Sample:
    reader = open_reader(path, layout, [])
    head = itertools.islice(reader.read(reader.start), SAMPLE_ROWS)
    rows = [cells.values for cells in head if not cells.fault]
    if not rows:
        raise InputError(Problem("has no rows below its header. Add some.", path))
    columns = {name: [as_name(as_text(row.get(name))) for row in rows] for name in reader.names}
    return {name: values for name, values in columns.items() if name and any(values)}


def is_running_text(path: str, encoding: str, is_expected: bool) -> bool:
    if not (is_plain_text(path) if is_expected else extension(path) in (".txt", ".text", ".md")):
        return False
    usual = [*USUAL_NAMES.values(), *spellings(roles.PAIRS).values()]
    lines = first_lines(path, encoding, 100)
    if starts_with_header(path, encoding, itertools.chain(*usual)) and len(lines[0]) < 200:
        return False
    # A table has as many separators in every line.
    counts = ({line.strip().count(mark) for line in lines} for mark in "\t;,")
    return is_expected or len(lines) < 2 or not any(len(n) == 1 and 0 not in n for n in counts)


def is_text(values: list[str]) -> bool:
    return statistics.fmean(len(value.split()) for value in values) > 3


def is_number(values: list[str]) -> bool:
    given = {value for value in values if value.casefold() not in NO_NUMBER}
    return bool(given) and all(re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", v) for v in given)


def has_fractions(values: list[str]) -> bool:
    return is_number(values) and any(re.search("[.,]", value) for value in values)


def named_roles(task: str, sample: Sample) -> dict[str, str]:
    """Returns the columns whose names are usual for one of the task's roles."""
    wanted = spellings(role for role in TASKS[task]().chosen_roles if role.kind != "weight")
    usual = {role: [*names, *USUAL_NAMES.get(role, [])] for role, names in wanted.items()}
    return by_usual_names(sample, usual)


def spellings(wanted: Iterable[roles.Role]) -> dict[str, list[str]]:
    return {role.name: [fold(name) for name in (role.name, *role.aliases)] for role in wanted}


def by_usual_names(sample: Sample, usual: dict[str, list[str]]) -> dict[str, str]:
    by_name = {fold(name): name for name in sample}
    return {
        role: by_name[next(name for name in names if name in by_name)]
        for role, names in usual.items()
        if not by_name.keys().isdisjoint(names)
    }


def longest_columns(sample: Sample, names: Iterable[str], count: int = 1) -> list[str]:
    """Returns them in the file's order."""
    longest = heapq.nlargest(count, names, key=lambda n: statistics.fmean(map(len, sample[n])))
    return [name for name in sample if name in longest]
