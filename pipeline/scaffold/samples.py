"""A look at the head of a data file: its columns, what they hold, and their likely roles."""

import heapq
import itertools
import json
import random
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from components.readers.base import Reader, extension, fold
from components.readers.formats import (
    first_lines,
    is_conll,
    is_fasttext,
    is_plain_text,
    open_reader,
    starts_with_header,
)
from components.readers.values import NO_NUMBER, as_name, as_text
from schemas import roles
from schemas.errors import InputError, Problem
from schemas.sections.data import FileLayout
from schemas.tasks import TASKS
from schemas.writing_systems import UNSPACED

SAMPLE_ROWS = 20_000
_ROWS_READ = 200_000
_CHARACTERS_READ = 200 << 20
_CELL_LENGTH = 4000
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ID_NAME = re.compile(
    r"(?i:#|\b(id|uuid|guid|key|ref|reference)\b|.\b(no|nr|num|number|nummer)\b)|[a-z]I[Dd]$|编号|番号|№"
)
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
        "gold label",
        "tags",
    ],
    "id": ["id", "idx", "uid"],
    "text": ["text", "sentence", "sentence1", "text a", "premise", "question1", "review", "body"],
    "text_pair": ["text pair", "sentence2", "text b", "hypothesis", "question2"],
}

Sample = dict[str, list[str]]
"""Values by column. A BEIR folder and running text have none."""


def read_sample(path: str, layout: FileLayout) -> Sample:
    """Returns a sample of one file's rows."""
    return sample_of([open_reader(path, layout, [])])


def sample_of(readers: Sequence[Reader]) -> Sample:
    """Draws rows evenly from the start of each file, since files are often sorted by label."""
    rows: list[dict[str, str]] = []
    faults: list[Problem] = []
    draw = random.Random(0)
    stream = (cells for reader in readers for cells in _head(reader, len(readers), faults))
    for count, cells in enumerate(stream):
        if count < SAMPLE_ROWS:
            rows.append(_texts(cells))
        elif (place := draw.randint(0, count)) < SAMPLE_ROWS:
            rows[place] = _texts(cells)
    # The first rows are then a sample too, for the measures that need only a few.
    draw.shuffle(rows)
    if not rows:
        empty = Problem("has no rows below its header. Add some.", readers[0].path)
        raise InputError(faults[0] if faults else empty)
    names = dict.fromkeys(name for reader in readers for name in reader.names)
    columns = {name: [row.get(name, "") for row in rows] for name in names}
    return {name: values for name, values in columns.items() if name and any(values)}


def _head(reader: Reader, files: int, faults: list[Problem]) -> Iterator[dict[str, Any]]:
    room = _CHARACTERS_READ // files
    for cells in itertools.islice(reader.read(reader.start), max(_ROWS_READ // files, 100)):
        if cells.fault:
            faults += [] if faults else [Problem(cells.fault, *reader.place(cells.line))]
            continue
        yield cells.values
        room -= sum(len(own) for own in cells.values.values() if isinstance(own, str | list))
        if room < 0:
            return


def _texts(cells: dict[str, Any]) -> dict[str, str]:
    return {name: _cell_text(cell) for name, cell in cells.items()}


def _cell_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=as_text)[:_CELL_LENGTH]
    return as_name(as_text(cell))[:_CELL_LENGTH]


def is_running_text(path: str, encoding: str, is_expected: bool) -> bool:
    if not (is_plain_text(path) if is_expected else extension(path) in (".txt", ".text", ".md")):
        return False
    layout = FileLayout(encoding=encoding)
    if not is_expected and (is_fasttext(path, layout) or is_conll(path, layout)):
        return False
    usual = [*USUAL_NAMES.values(), *spellings(roles.PAIRS).values()]
    lines = first_lines(path, encoding, 100)
    if starts_with_header(path, encoding, itertools.chain(*usual)) and len(lines[0]) < 200:
        return False
    return is_expected or len(lines) < 2 or not any(_separates(mark, lines) for mark in "\t;,")


def _separates(mark: str, lines: Sequence[str]) -> bool:
    """Returns whether nearly every line has `mark` as often. A comma must be in every line so."""
    counts = [line.strip("\r\n ").count(mark) for line in lines]
    usual = statistics.mode(counts)
    return usual > 0 and counts.count(usual) >= (1 if mark == "," else 0.9) * len(lines)


def word_count(text: str) -> float:
    """Returns the number of words. In a script without spaces, a word is about two characters."""
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) / 2)


def token_count(text: str) -> float:
    """Estimates the word pieces: about four characters each, or one in a script without spaces."""
    return len(text) / 4 + (0 if text.isascii() else 0.75 * len(_UNSPACED.findall(text)))


def is_text(values: list[str]) -> bool:
    return statistics.fmean(map(word_count, values[:2000])) > 3


def is_list(values: list[str]) -> bool:
    """Returns whether some cells are lists or objects, as JSON or as Python prints them."""
    return any(
        re.match(r"""\[\s*(["'\d{\]])|[{(]\s*["']""", own) and own[-1] in "]})" for own in values
    )


def id_column(sample: Sample, names: Iterable[str], is_bare: bool = False) -> str | None:
    """Returns a column of distinct codes that is named like an id, such as "Ticket #".

    If `is_bare`, the file has no header, and such a column needs no name.
    """
    for name in names:
        given = list(filter(None, sample[name]))
        is_distinct = len(set(given)) > 0.95 * len(given) and len(given) > 0.9 * len(sample[name])
        are_codes = all(len(own.split()) < 3 and len(own) < 100 for own in given)
        is_named = _ID_NAME.search(name.replace("_", " ")) or (
            is_bare and len(given) > 10 and not has_fractions(given)
        )
        if is_named and is_distinct and are_codes:
            return name
    return None


def is_number(values: list[str]) -> bool:
    given = {value for value in values if value.casefold() not in NO_NUMBER}
    return bool(given) and all(re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", v) for v in given)


def has_fractions(values: list[str]) -> bool:
    """Returns whether a column holds decimal numbers, and not lists of classes such as 2,14."""
    return (
        is_number(values)
        and any(re.search("[.,]", own) for own in values)
        and not _are_classes(values)
    )


def _are_classes(values: list[str]) -> bool:
    pairs = [own.split(",") for own in set(values) if "," in own]
    if any("." in own or own.startswith("-") for own in set(values)):
        return False
    is_decimal = any(a == b or (b[0] == "0" and len(b) > 1) for a, b in pairs)
    are_halves = {b for _, b in pairs} <= {"5", "25", "50", "75"}
    alone = sum("," not in own for own in values)
    # Few numbers with a fraction are whole, but most rows with classes have only one.
    return not is_decimal and not are_halves and alone > len(values) / 3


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
    """Returns them in the file's order. Words count before a long URL or list."""

    def length(name: str) -> tuple[bool, float]:
        values = sample[name][:2000]
        return is_text(values) and not is_list(values[:1]), statistics.fmean(map(len, values))

    longest = heapq.nlargest(count, names, key=length)
    return [name for name in sample if name in longest]
