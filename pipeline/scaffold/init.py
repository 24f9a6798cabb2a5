"""Writes a first spec, and the entry file for the `tfx` command."""

import importlib.resources
import json
import os
import re
import string
from dataclasses import dataclass

import yaml

from components.readers.table import find_files
from pipeline.scaffold.spec_inference import InferredSpec, infer_spec
from schemas.errors import InputError, Problem
from schemas.sections import beir
from schemas.sections.base import is_uri
from schemas.sections.data import FileLayout
from schemas.sections.model import DEFAULT_ENCODER
from schemas.tasks import TASKS


@dataclass(frozen=True)
class Written:
    spec: str
    entry: str
    draft: InferredSpec


def init(
    data: str,
    output: str | None,
    encoding: str,
    force: bool,
    task: str | None,
    collection: dict[str, str],
) -> Written:
    for pattern in collection.values():
        find_files([pattern], ())
    first = os.path.abspath(data) if beir.is_beir(data) else next(iter(find_files([data], ())))
    stem = os.path.basename(output or first).partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:63] or "model"
    spec = output or f"{name}.yaml"
    entry = os.path.join(os.path.dirname(spec), f"{name}_tfx.py")
    for path in (spec, entry):
        if os.path.exists(path) and not force:
            raise InputError(Problem("exists already. Choose --output, or give --force.", path))

    drafted = infer_spec(first, FileLayout().in_encoding(encoding), task, collection)
    options, folder = TASKS[drafted.task], os.path.dirname(os.path.abspath(spec))
    given = {
        "name": name,
        "task": drafted.task,
        "train": _from(folder, data),
        "encoder": options.defaults.get("model", {}).get("encoder", DEFAULT_ENCODER),
        "push": f"serving/{name}",
        "metric": next(iter(options.metrics)),
        **drafted.values,
    }
    values = {key: _spelled(item) for key, item in given.items()}
    encoder = f"  encoder: {values['encoder']}  # a hub name or a folder\n"
    values["encoder_key"] = encoder if options.has_encoder else ""
    columns = [f"    {role}: {_scalar(column)}\n" for role, column in drafted.columns.items()]
    values["columns"] = "".join(["  columns:  # role: column\n", *columns]) if columns else ""
    files = (f"  {key}: {_scalar(_from(folder, path))}\n" for key, path in collection.items())
    values["collection"] = "".join(files)
    values["encoding"] = "" if encoding == "utf-8" else f"  encoding: {_scalar(encoding)}\n"
    values["gate"] = drafted.gate and _filled(f"{drafted.gate}.yaml.in", values)
    _write(spec, f"{drafted.template or options.source}.yaml.in", values)
    _write(entry, "entry.py.in", {"name": name, "spec": repr(os.path.basename(spec))})
    return Written(spec, entry, drafted)


def _from(folder: str, path: str) -> str:
    return path if is_uri(path) else os.path.relpath(path, folder)


def _spelled(value: object) -> object:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    return _scalar(value) if isinstance(value, str) else value


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./][\w./-]*", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _filled(template: str, values: dict[str, object]) -> str:
    source = importlib.resources.files(__package__).joinpath(f"templates/{template}").read_text()
    return string.Template(source).substitute(values)


def _write(path: str, template: str, values: dict[str, object]) -> None:
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(_filled(template, values))
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}.", path)) from None
