"""Reads the small files that describe a model, and reports their faults as input errors."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from schemas.errors import InputError, Problem, quote
from trainer.io import storage

_REMEDY = "Weft reads models as `transformers` or Google's BERT code saves them."


def read_json(path: str) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads(storage.read_bytes(path)))


def read_lines(path: str) -> list[str]:
    # `splitlines` would also split at characters such as U+2028, which real vocabularies contain.
    text = storage.read_bytes(path).decode("utf-8-sig")
    return [line.rstrip() for line in text.rstrip("\r\n").split("\n")]


@contextlib.contextmanager
def reading(path: str, remedy: str = _REMEDY) -> Iterator[None]:
    """Turns errors from reading or validating the file at `path` into an `InputError`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        found = f", but is {quote(first['input'])}" if first["type"] == "literal_error" else ""
        message = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        subject = "".join(f"{part} " for part in first["loc"])
        raise InputError(Problem(f"{subject}{message}{found}. {remedy}", path)) from None
    except OSError as error:
        raise InputError(Problem(f"{error.strerror}. {remedy}", path)) from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(Problem(f"{error}. {remedy}", path)) from None
