"""The options by which a command that has no spec is told how to read a file."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field, ValidationError

from schemas.errors import InputError, Problem, quote
from schemas.sections.data import FileLayout
from schemas.spec import yaml_tree
from schemas.spec.file import as_problem


class Tolerant(FileLayout):
    """The keys that `weft init` takes."""

    max_rejected: float = Field(default=0, ge=0, lt=1)


def file_settings(
    overrides: Sequence[str] | None, keys: type[FileLayout] = FileLayout
) -> dict[str, Any]:
    """Returns the keys of a `FileLayout` that `--set data.KEY=VALUE` gives, validated."""
    given: dict[str, Any] = {}
    for override in overrides or ():
        found = re.fullmatch(r"(?s)\s*data\.(\w+)(?:\.([^=]+))?\s*=(.*)", override)
        if not found:
            message = f"write data.KEY=VALUE, such as data.sheet=May. Got {quote(override)}."
            raise InputError(Problem(message, "--set"))
        key, part, text = found.groups()
        # A delimiter such as | or # means something else in YAML.
        value = text if len(text) == 1 else yaml_tree.parse(text, "--set")[0]
        earlier = given[key] if isinstance(given.get(key), dict) else {}
        given[key] = {**earlier, part: value} if part else value
    try:
        return keys(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        problems = map(as_problem, error.errors())
        raise InputError(
            *(Problem(p.message, "--set", key=("data", *p.key)) for p in problems)
        ) from None


@contextlib.contextmanager
def advising_options(*flags: str) -> Iterator[None]:
    """Rewrites advice about a spec's keys as advice about the command's options.

    `flags` are the keys under `data` that have an option of their own, besides `encoding`.
    """

    def option(found: re.Match[str]) -> str:
        key, part, value = found[1], found[2] or "", found[3]
        if key in ("encoding", *flags):
            return f"--{key}"
        if key not in Tolerant.model_fields:
            return found[0]
        return f"--set data.{key}{part}={value or '...'}"

    def rewritten(problem: Problem) -> Problem:
        message = re.sub(r"(?<![\w-])([Ss])et (?=data\.)", _give, problem.message)
        message = re.sub(
            r"(?<![\w/.-])(?<!--set )data\.(\w+)(\.\w+)?(?:: ('.'|true|false|keep|lower))?",
            option,
            message,
        )
        if problem.key[:2] == ("data", "columns") and not problem.file:
            role = problem.key[2] if len(problem.key) > 2 else "ROLE"
            flag = f"--{role} COLUMN" if role in flags else f"--set data.columns.{role}=COLUMN"
            return Problem(message.replace("right one here", f"right one with {flag}"))
        return replace(problem, message=message)

    try:
        yield
    except InputError as error:
        raise InputError(
            *(p if p.file == "--set" else rewritten(p) for p in error.problems)
        ) from None


def _give(found: re.Match[str]) -> str:
    return "Give " if found[1] == "S" else "give "
