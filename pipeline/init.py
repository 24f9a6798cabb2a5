"""Writes a first spec from a look at a data file."""

import collections
import importlib.resources
import itertools
import json
import math
import os
import re
import statistics
import string
from dataclasses import dataclass

import yaml

from components.readers.base import fold
from components.readers.table import find_files, open_reader
from components.readers.values import as_name, as_text
from schemas.data import FileLayout
from schemas.errors import InputError, Problem, listing
from schemas.model import DEFAULT_ENCODER
from schemas.section import is_uri

SAMPLE_ROWS = 20_000
_USUAL_NAMES = {
    "label": ["label", "labels", "class", "category", "target", "sentiment", "intent", "topic"],
    "id": ["id", "idx", "uid"],
    "text": ["text", "sentence", "sentence1", "text a", "premise", "question1", "review", "body"],
    "text_pair": ["text pair", "sentence2", "text b", "hypothesis", "question2"],
}

Sample = dict[str, list[str]]


@dataclass(frozen=True)
class Written:
    spec: str
    entry: str
    columns: dict[str, str]


def init(data: str, output: str | None, encoding: str, force: bool) -> Written:
    first = next(iter(find_files([data], ())))
    stem = os.path.basename(output or first).partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:63] or "model"
    spec = output or f"{name}.yaml"
    entry = os.path.join(os.path.dirname(spec), f"{name}_tfx.py")
    for path in (spec, entry):
        if os.path.exists(path) and not force:
            raise InputError(Problem("exists already. Choose --output, or give --force.", path))

    sample = _sample(first, encoding)
    columns = _guess_roles(sample, first)
    labels = collections.Counter(filter(None, sample[columns["label"]]))
    texts = [sample[columns[role]] for role in ("text", "text_pair") if role in columns]
    lengths = sorted(sum(map(len, row)) for row in zip(*texts, strict=True))
    # A word piece is about four characters.
    tokens = lengths[int(0.95 * (len(lengths) - 1))] / 4
    commonest = max(labels.values()) / labels.total()
    folder = os.path.dirname(os.path.abspath(spec))

    values = {
        "name": _scalar(name),
        "train": _scalar(data if is_uri(data) else os.path.relpath(data, folder)),
        "columns": "\n".join(f"    {role}: {_scalar(name)}" for role, name in columns.items()),
        "encoding": "" if encoding == "utf-8" else f"  encoding: {_scalar(encoding)}\n",
        "encoder": DEFAULT_ENCODER,
        "max_length": next((limit for limit in (128, 256) if tokens <= limit), 512),
        # A small table needs more passes to get enough steps.
        "epochs": min(max(math.ceil(10_000 / len(lengths)), 3), 10),
        "label": _scalar(columns["label"]),
        "at_least": round(commonest + (1 - commonest) / 10, 3),
        "push": f"serving/{name}",
    }
    _write(spec, "spec.yaml.in", values)
    _write(entry, "entry.py.in", {"name": name, "spec": repr(os.path.basename(spec))})
    return Written(spec, entry, columns)


def _sample(path: str, encoding: str) -> Sample:
    try:
        layout = FileLayout(encoding=encoding)
    except ValueError:
        raise InputError(Problem("is no text encoding. Try cp1252.", "--encoding")) from None
    reader = open_reader(path, layout, [])
    head = itertools.islice(reader.read(reader.start), SAMPLE_ROWS)
    rows = [cells.values for cells in head if not cells.fault]
    if not rows:
        raise InputError(Problem("has no rows below its header. Add some.", path))
    names = filter(None, reader.names)
    return {name: [as_name(as_text(row.get(name))) for row in rows] for name in names}


def _guess_roles(sample: Sample, path: str) -> dict[str, str]:
    """Goes by the usual names, and otherwise by length and by the number of distinct values."""
    by_name = {fold(name): name for name in sample if any(sample[name])}
    columns = {
        role: by_name[next(name for name in names if name in by_name)]
        for role, names in _USUAL_NAMES.items()
        if not by_name.keys().isdisjoint(names)
    }

    def free() -> list[str]:
        return [name for name in by_name.values() if name not in columns.values()]

    if "text" not in columns and free():
        columns["text"] = max(free(), key=lambda name: statistics.fmean(map(len, sample[name])))
    distinct = {name: len(set(sample[name]) - {""}) for name in free()}
    repeating = [name for name, count in distinct.items() if 1 < count < len(sample[name])]
    if "label" not in columns and repeating:
        columns["label"] = min(repeating, key=distinct.__getitem__)
    if not {"text", "label"} <= columns.keys():
        message = (
            f"needs a header row, a column of texts and one of labels. It has: {listing(sample)}."
        )
        raise InputError(Problem(message, path))
    return {role: columns[role] for role in ("text", "text_pair", "label", "id") if role in columns}


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./][\w./-]*", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _write(path: str, template: str, values: dict[str, object]) -> None:
    source = importlib.resources.files("pipeline").joinpath(f"templates/{template}").read_text()
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(string.Template(source).substitute(values))
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}.", path)) from None
