"""Reads TensorFlow Serving's `models.config`. Each of its settings is honoured or refused."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf import text_format

from components.serving.policy import Policy
from schemas.errors import InputError, Problem, quote
from schemas.sections.base import is_uri
from trainer.io.serving_protos import model_server_config_pb2

_EXAMPLE = (
    'model_config_list { config { name: "NAME" base_path: "/serving/NAME" '
    'model_platform: "tensorflow" } }'
)
_HONOURED = {
    "name",
    "base_path",
    "model_platform",
    "model_type",
    "model_version_policy",
    "version_labels",
}


class ModelConfig(NamedTuple):
    base: str
    policy: Policy


def parse_config(content: bytes, path: str) -> dict[str, ModelConfig]:
    """Returns the models of a `ModelServerConfig` in protobuf's text format, by name.

    Raises:
        InputError: If TensorFlow Serving would refuse the file, or Weft cannot do what it says.
    """
    config = model_server_config_pb2.ModelServerConfig()
    try:
        text = content.decode("utf-8-sig")
        text_format.Parse(text, config)
    except UnicodeError:
        raise InputError(Problem("is not text in UTF-8. Save it as that.", path)) from None
    except text_format.ParseError as error:
        cause = re.sub(r"^\d+:\d+ : ('.*?': )?", "", str(error))[:300].rstrip(".")
        message = f"{cause}. The file should be like: {_EXAMPLE}"
        raise InputError(Problem(message, path, error.GetLine())) from None
    entries = config.model_config_list.config
    if not entries:
        other = ", and custom_model_config is not supported" * config.HasField(
            "custom_model_config"
        )
        raise InputError(Problem(f"lists no model{other}. Write it like: {_EXAMPLE}", path))

    lines, labels = _entry_lines(text)
    if len(lines) != len(entries):  # They are written as one list in brackets.
        lines = lines[:1] * len(entries)
    problems, models = [], {}
    for entry, line in zip(entries, lines, strict=True):
        faults = list(_faults(entry, path))
        if entry.name in models:
            faults.append("is listed twice. Give each model a name of its own.")
        problems += [Problem(f"the model {quote(entry.name)} {own}", path, line) for own in faults]
        models[entry.name] = ModelConfig(entry.base_path.rstrip("/"), _policy(entry))
    if labels > sum(len(entry.version_labels) for entry in entries):
        problems.append(Problem("gives one of a model's labels twice. Keep one of the two.", path))
    if problems:
        raise InputError(*problems)
    return models


def _policy(entry: Any) -> Policy:
    given = entry.model_version_policy
    latest = None if given.HasField("all") else max(given.latest.num_versions, 1)
    return Policy(latest, frozenset(given.specific.versions), dict(entry.version_labels))


def _faults(entry: Any, path: str) -> Iterator[str]:
    """Yields what is wrong with one model's entry, each as the end of a sentence."""
    if not entry.name:
        yield "has no name. Give it one."
    if not (is_uri(entry.base_path) or os.path.isabs(entry.base_path)):
        whole = os.path.abspath(os.path.join(os.path.dirname(path), entry.base_path or entry.name))
        yield f"needs an absolute base_path, as in TensorFlow Serving, such as {whole}."
    kind = model_server_config_pb2.TENSORFLOW
    if (entry.model_platform, entry.model_type) not in (("tensorflow", 0), ("", kind)):
        yield 'needs model_platform: "tensorflow", and no model_type. --engine chooses the runtime.'
    for field, _ in entry.ListFields():
        if field.name not in _HONOURED:
            remedy = "Use --record and --access-log" if "logging" in field.name else "Remove it"
            yield f"has {field.name}, which is not supported. {remedy}."
    policy = _policy(entry)
    if entry.model_version_policy.HasField("specific") and not policy.specific:
        yield "pins no version. List some, as in specific { versions: 1 versions: 2 }."
    for label, number in sorted(policy.labels.items()):
        if not label:
            yield "has a label without a name. Give it a key."
        if policy.specific and number not in policy.specific:
            yield f"gives the label {quote(label)} to version {number}, so that must be pinned."


def _entry_lines(text: str) -> tuple[list[int], int]:
    """Returns the line of each `config` entry, and how many labels are written in all."""
    blanked = re.sub(r"""#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", "", text)
    starts = (found.start() for found in re.finditer(r"\bconfig\b", blanked))
    return [blanked.count("\n", 0, at) + 1 for at in starts], len(re.findall(r"\bkey\b", blanked))
