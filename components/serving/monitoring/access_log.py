"""The access log: a line of JSON for each request, without any of its text."""

import json
from collections.abc import Callable

from components.serving.monitoring.background import timestamp
from components.serving.monitoring.exchange import Exchange
from schemas.errors import InputError, Problem

AccessLog = Callable[[str], None]
"""Writes one line, which is given without its line break."""


def access_line(exchange: Exchange) -> str:
    fields = ("client", "protocol", "method", "model", "version", "signature", "rows")
    return json.dumps(
        {
            "time": timestamp(),
            **{name: getattr(exchange, name) for name in fields},
            "request_bytes": exchange.request_bytes,
            "code": exchange.code.name,
            "milliseconds": round(exchange.seconds * 1000, 1),
        }
    )


def to_file(path: str) -> AccessLog:
    """Returns a log that appends to `path`. It opens it each time, so the file can be rotated."""

    def write(line: str, end: str = "\n") -> None:
        with open(path, "a") as file:
            file.write(line + end)

    try:
        write("", end="")
    except OSError as error:
        message = f"cannot be written: {error.strerror}. Change --access-log."
        raise InputError(Problem(message, path)) from None
    return write
