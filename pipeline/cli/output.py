"""Checks the `--output` of a command, and writes it whole or not at all."""

import contextlib
import os
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import TextIO, TypeVar

from components.writers.staging import staged
from pipeline.local.terminal import console
from schemas.errors import InputError, Problem, quote
from schemas.sections.base import is_uri
from trainer.io import folders, storage

_SECONDS_A_LINE = 10

Row = TypeVar("Row")


def check_paths(data: str, output: str | None, flags: Sequence[str]) -> None:
    """Refuses a stray argument, and an output that is a folder or one of the inputs."""
    for flag in flags:
        if not flag.startswith("--"):
            remedy = "Put a glob in quotes, and write a Beam flag as --name=value."
            raise InputError(Problem(f"{quote(flag)} is one argument too many. {remedy}"))
    if output and (folders.is_folder(output) or (is_uri(output) and output.endswith("/"))):
        raise InputError(Problem("is a folder. Give --output a file's name.", output))
    if output and storage.exists(output) and any(_is_same(own, output) for own in _files(data)):
        raise InputError(Problem("is an input file too. Choose another --output.", output))


def _files(data: str) -> Iterable[str]:
    is_folder = not storage.match(data) and folders.is_folder(data)
    return storage.match(os.path.join(data, "**") if is_folder else data)


def _is_same(path: str, other: str) -> bool:
    if is_uri(path) or is_uri(other):
        return path.replace("minio://", "s3://") == other.replace("minio://", "s3://")
    return os.path.samefile(path, other)


def with_progress(rows: Iterable[Row], total: int, stream: TextIO) -> Generator[Row, None, None]:
    """Passes rows through. It shows a bar on a terminal, and elsewhere a line now and then."""
    out = console(stream)
    if out.is_terminal:
        from rich import progress

        columns = (
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        with progress.Progress(
            "Answering",
            *columns,
            console=out,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            yield from bar.track(rows, total)
        return
    shown = time.monotonic()
    for count, row in enumerate(rows):
        if time.monotonic() - shown > _SECONDS_A_LINE:
            print(f"Answered {count:,} of {total:,} rows.", file=stream, flush=True)
            shown = time.monotonic()
        yield row


def absolute(path: str) -> str:
    """Returns a local path as an absolute one, and a URI as it is."""
    return path if is_uri(path) else os.path.abspath(path)


@contextlib.contextmanager
def staged_output(output: str) -> Iterator[tuple[str, str]]:
    """Yields a scratch folder, and a path in it that is renamed to `output` on success.

    A failure therefore leaves an earlier output as it was.
    """
    with staged(output) as paths, away_from_user_code():
        yield paths


@contextlib.contextmanager
def away_from_user_code() -> Iterator[None]:
    """Moves to an empty folder, as Beam's workers would import a user's own `pipeline.py`."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as empty:
        try:
            os.chdir(empty)
            yield
        finally:
            os.chdir(before)
