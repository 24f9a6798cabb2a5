"""Writes an export's answers as JSON Lines."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import TextIO

from pipeline import logs
from schemas.errors import InputError, Problem


def write_predictions(model: str, data: str, output: str | None) -> int:
    """Writes to `output`, or else to stdout. Gives the number of rows."""
    if (
        output
        and os.path.exists(output)
        and os.path.exists(data)
        and os.path.samefile(output, data)
    ):
        raise InputError(Problem("is the input file too. Choose another --output.", output))
    count = 0
    with logs.diverted(os.devnull) as (stdout, _), _destination(output, stdout) as out:
        from components.predictions import predict

        for answer in predict(model, data):
            out.write(json.dumps(answer, ensure_ascii=False) + "\n")
            count += 1
    return count


@contextlib.contextmanager
def _destination(path: str | None, stdout: TextIO) -> Iterator[TextIO]:
    """A file appears whole or not at all, so a failure leaves an earlier one as it was."""
    if path is None:
        stdout.reconfigure(encoding="utf-8")  # type: ignore[attr-defined]
        yield stdout
        return
    staged = f"{path}.{os.getpid()}.partial"
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(staged, "w", encoding="utf-8") as file:
            yield file
        os.replace(staged, path)
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}.", path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(staged)
