"""Writes a first spec, and the entry file for the `tfx` command."""

import math
import os
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from components.readers.files import find_files
from pipeline.scaffold.file_options import Tolerant, advising_options, file_settings
from pipeline.scaffold.inference.corpus import is_corpus_folder
from pipeline.scaffold.inference.result import InferredSpec
from pipeline.scaffold.preview import preview
from pipeline.scaffold.repairs import repaired
from pipeline.scaffold.spec_inference import infer_spec
from pipeline.scaffold.spec_text import filled, spec_text
from schemas.errors import InputError, Problem, unknown
from schemas.sections import beir, split_folders
from schemas.sections.base import require_local
from schemas.sections.data import FileLayout, Format
from schemas.tasks import TASKS

_FILES_SAMPLED = 200


@dataclass(frozen=True)
class Written:
    spec: str
    entry: str
    draft: InferredSpec
    preview: str = ""
    """A few rows as the spec reads them, and the labels with their counts."""
    warnings: list[str] = field(default_factory=list)


def init(
    data: str,
    output: str | None,
    encoding: str,
    force: bool,
    task: str | None,
    collection: dict[str, str],
    text: str | None = None,
    label: Sequence[str] = (),
    format: str | None = None,
    overrides: Sequence[str] = (),
) -> Written:
    """Writes a spec that reads `data`, or nothing if no spec can.

    Args:
        data: A file, a folder or a glob.
        output: The spec's path. By default it is named after `data`.
        encoding: The encoding of the data.
        force: Whether to replace files that exist.
        task: The task. By default it is inferred.
        collection: The files of `corpus` and `queries`, if `data` holds judgments.
        text: The column of texts.
        label: The column of labels, or one column for each label.
        format: The value of `data.format`.
        overrides: Further keys under `data`, each written as `data.KEY=VALUE`.

    Raises:
        InputError: If the data cannot be read or fit no task, or a file exists already.
    """
    require_local(output, "a spec")
    given = _given(encoding, text, label, format, overrides)
    with advising_options("format", "text", "label"):
        for pattern in collection.values():
            find_files([pattern], (), may_hold_splits=True)
        is_corpus = not collection and is_corpus_folder(data, task)
        task = "retrieve" if is_corpus else task
        patterns = [data] if is_corpus else split_folders.find(data).get("train", [data])
        files = [data] if beir.is_beir(data) else list(find_files(patterns, (), is_corpus))
        source = os.path.abspath(data) if os.path.isdir(data) else files[0].rstrip("/")
        stem = os.path.basename(output or source).partition(".")[0]
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:63] or "model"
        spec = output or f"{name}.yaml"
        entry = os.path.join(os.path.dirname(spec), f"{name}_tfx.py")
        for path in (spec, entry):
            if os.path.exists(path) and not force:
                raise InputError(Problem("exists already. Choose --output, or give --force.", path))

        first, *others = files[:: math.ceil(len(files) / _FILES_SAMPLED)]
        drafted = infer_spec(first, Tolerant(**given), task, collection, others)
        keys = {f"data.{key}": own for key, own in given.items() if key != "columns"}
        drafted = drafted.changed(keys)
        if collection:
            drafted = replace(drafted, columns=given.get("columns", {}))
        _refuse_unread(given.get("columns", {}), drafted)

        def render(draft: InferredSpec) -> str:
            return spec_text(draft, name, os.path.dirname(os.path.abspath(spec)), data, collection)

        drafted, found = repaired(drafted, render, spec, set(keys))
    _write(spec, render(drafted))
    _write(entry, filled("entry.py.in", {"name": name, "spec": repr(os.path.basename(spec))}))
    return Written(spec, entry, drafted, preview(found.heads), found.warnings)


def _given(
    encoding: str,
    text: str | None,
    label: Sequence[str],
    format: str | None,
    overrides: Sequence[str],
) -> dict[str, Any]:
    """Returns the keys of a `FileLayout` that the command's options set."""
    given = file_settings(overrides, Tolerant)
    if format:
        formats = typing.get_args(Format)
        if format not in formats:
            raise InputError(Problem(unknown("format", format, formats), "--format"))
        given["format"] = format
    if FileLayout().in_encoding(encoding).encoding != "utf-8":
        given["encoding"] = encoding
    labels = list(dict.fromkeys(label))
    named = {"text": text, "label": labels[0] if len(labels) == 1 else labels}
    columns = given.get("columns", {}) | {role: own for role, own in named.items() if own}
    return given | ({"columns": columns} if columns else {})


def _refuse_unread(columns: Mapping[str, Any], drafted: InferredSpec) -> None:
    """Refuses a column that the user has given a role which the task lacks."""
    is_target = bool(drafted.values.get("targets"))
    for role in columns.keys() - drafted.columns.keys() - ({"label"} if is_target else set()):
        message = unknown("role", role, TASKS[drafted.task].role_names())
        option = f"--{role}" if role in ("text", "label") else "--set"
        raise InputError(Problem(f"the task {drafted.task} does not read it: {message}", option))


def _write(path: str, text: str) -> None:
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}.", path)) from None
