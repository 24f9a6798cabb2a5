"""Writes an inferred spec as YAML."""

import importlib.resources
import json
import os
import pathlib
import re
import string
from collections.abc import Mapping

import yaml

from pipeline.scaffold.inference.result import InferredSpec
from schemas.errors import printable
from schemas.sections import split_folders
from schemas.sections.base import is_uri
from schemas.sections.model import DEFAULT_ENCODER
from schemas.tasks import TASKS


def spec_text(
    drafted: InferredSpec, name: str, folder: str, data: str, collection: Mapping[str, str]
) -> str:
    """Returns the YAML of a spec in `folder`, with comments on its keys."""
    options = TASKS[drafted.task]
    # A hidden folder is never read as a part of the corpus.
    is_hidden = drafted.template == "corpus" and _is_within(folder, data)
    given = {
        "name": name,
        "task": drafted.task,
        "train": _from(folder, data),
        "encoder": options.defaults.get("model", {}).get("encoder", DEFAULT_ENCODER),
        "push": f"{'.' * is_hidden}serving/{name}",
        "metric": next(iter(options.metrics)),
        **drafted.values,
    }
    values = {key: _spelled(item) for key, item in given.items()}
    sections: dict[str, dict[str, object]] = {"task": {}, "data": {}}
    for dotted, value in drafted.settings.items():
        section, key = dotted.split(".")
        sections[section] |= {} if value is None else {key: value}
    if sections["task"]:
        values["task"] = _spelled({"type": drafted.task, **sections["task"]})
    encoder = f"  encoder: {values['encoder']}  # a hub name or a folder\n"
    values["encoder_key"] = encoder if options.has_encoder else ""
    columns = [f"    {role}: {_spelled(column)}\n" for role, column in drafted.columns.items()]
    values["columns"] = "".join(["  columns:  # role: column\n", *columns]) if columns else ""
    files = (f"  {key}: {_scalar(_from(folder, path))}\n" for key, path in collection.items())
    values["collection"] = "".join(files)
    values["layout"] = "".join(f"  {k}: {_spelled(own)}\n" for k, own in sections["data"].items())
    values["gate"] = drafted.gate and filled(f"{drafted.gate}.yaml.in", values)
    text = filled(f"{drafted.template or options.source}.yaml.in", values)
    if splits := split_folders.find(data):
        note = f"  # The folder's own splits are used: {', '.join(splits)}.\n"
        return re.sub(r"(?m)^  (# )?eval: .*the gate judges.*\n", note, text)
    return text


def filled(template: str, values: dict[str, object]) -> str:
    """Returns a file of `templates/` with its placeholders replaced."""
    source = importlib.resources.files(__package__).joinpath(f"templates/{template}").read_text()
    return string.Template(source).substitute(values)


def _is_within(folder: str, data: str) -> bool:
    return pathlib.Path(folder).resolve().is_relative_to(pathlib.Path(data).resolve())


def _from(folder: str, path: str) -> str:
    return path if is_uri(path) else os.path.relpath(path, folder)


def _spelled(value: object) -> object:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(k)}: {_spelled(own)}" for k, own in value.items()) + "}"
    if isinstance(value, bool):
        return str(value).lower()
    return _scalar(value) if isinstance(value, str) else value


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./][\w./-]*", text) and yaml.safe_load(text) == text
    return text if is_plain else printable(json.dumps(text, ensure_ascii=False))
