"""Turns a spec file and `--set` overrides into a `Spec`, or into problems with line numbers."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from schemas.errors import InputError, Key, Problem, quote
from schemas.sections.variables import plain_variables
from schemas.spec import yaml_tree
from schemas.spec.root import Spec
from schemas.tasks import options_class

MAX_BYTES = 1 << 20
_REQUIRED = ("name", "task", "data")


class SpecFile:
    """A spec's values before validation, with the place where each key was set.

    Args:
        path: The YAML file.
        overrides: Changes to it, each written as `KEY=VALUE`.

    Raises:
        InputError: If the file cannot be read as YAML, or an override is malformed.
    """

    def __init__(self, path: str, overrides: Sequence[str] = ()) -> None:
        self.path = path
        self.folder = os.path.dirname(os.path.abspath(path))
        self._values, self._lines = yaml_tree.parse(_read(path), path)
        if not isinstance(self._values, dict):
            message = "a spec has the keys `name`, `task` and `data`. `weft init FILE` writes one."
            raise InputError(Problem(message, path))
        self._overridden: list[Key] = []
        for override in overrides:
            dotted, equals, text = override.partition("=")
            if not equals or not dotted.strip():
                message = f"write KEY=VALUE, such as train.epochs=1. Got {quote(override)}."
                raise InputError(Problem(message, "--set"))
            self.set(dotted, yaml_tree.parse(text, "--set")[0])

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> "SpecFile":
        """Returns a spec that has no file. Its relative paths start at the current folder."""
        spec = cls.__new__(cls)
        spec.path, spec.folder = "", os.getcwd()
        spec._values, spec._lines, spec._overridden = values, {(): 1}, []
        return spec

    def set(self, dotted: str, value: Any) -> None:
        """Replaces the value of a key such as `train.epochs` or `gate.0.at_least`."""
        if dotted.startswith("task.") and isinstance(self._values.get("task"), str):
            self._values["task"] = {"type": self._values["task"]}

        key: Key = ()
        names = dotted.strip().split(".")
        holder: Any = self._values
        for depth, name in enumerate(names, 1):
            if isinstance(holder, list) and name.isdecimal() and int(name) < len(holder):
                key += (int(name),)
            elif isinstance(holder, dict):
                key += (name,)
                holder[name] = {} if holder.get(name) is None else holder[name]
            else:
                raise InputError(Problem(f"has no part {quote(name)} to set.", "--set", key=key))
            if depth < len(names):
                holder = holder[key[-1]]
        holder[key[-1]] = value
        self._overridden.append(key)

    @property
    def overridden(self) -> list[str]:
        """The dotted keys that have been set since the file was read."""
        return [".".join(map(str, key)) for key in self._overridden]

    @property
    def variables(self) -> dict[str, str]:
        """The variables of `runtime.env`, or none if it has a fault, which `validate` reports."""
        try:
            return plain_variables(self._in_runtime("env"))
        except ValueError:
            return {}

    def validate(self) -> tuple[Spec | None, list[Problem]]:
        """Returns a spec of the valid sections, so that checking can go on, and all problems."""
        try:
            return self._spec(self._values), []
        except ValidationError as error:
            problems = [self.locate(as_problem(details)) for details in error.errors()]
        broken = {problem.key[0] for problem in problems if problem.key}
        if broken.intersection(_REQUIRED):
            return None, problems
        sound = {key: value for key, value in self._values.items() if key not in broken}
        # Its values can only be checked against the sections that they belong to.
        return self._spec(sound | {"tune": None}), problems

    def locate(self, problem: Problem) -> Problem:
        """Adds the file and line where a key was set to a problem that names only the key."""
        key = problem.key
        if problem.file or not key:
            return problem
        if any(key[: len(changed)] == changed for changed in self._overridden):
            return replace(problem, file="--set")
        while key not in self._lines:
            key = key[:-1]
        return replace(problem, file=self.path or None, line=self._lines[key] if key else None)

    def _spec(self, values: dict[str, Any]) -> Spec:
        context = {
            "folder": self.folder,
            "task": options_class(values.get("task"), self.folder),
            "env": self.variables,
            "secrets": [name for name, source in self._in_runtime("secrets").items() if source],
        }
        return Spec.model_validate(values, context=context)

    def _in_runtime(self, key: str) -> dict[str, Any]:
        runtime = self._values.get("runtime")
        given = runtime.get(key) if isinstance(runtime, dict) else None
        return given if isinstance(given, dict) else {}


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            message = "over 1 MiB, too large for a spec. For a data file, run `weft init` on it."
            raise InputError(Problem(message, path))
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}.", path)) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(Problem("not UTF-8 text. Save it as UTF-8.", path, line)) from None


def as_problem(details: ErrorDetails) -> Problem:
    """Returns one of pydantic's errors as a problem that names its key."""
    given, kind = details["input"], details["type"]
    if kind == "extra_forbidden":
        message = given
    elif kind == "missing":
        message = "is required. Add it."
    elif kind == "value_error":
        message = str(details["ctx"]["error"])
    elif kind in ("model_type", "dict_type"):
        message = f"should be a mapping of `key: value`. Got {quote(given)}."
    else:
        message = f"{details['msg'].removeprefix('Input ')}. Got {quote(given)}."
    return Problem(message, key=tuple(part for part in details["loc"] if part != "[key]"))
