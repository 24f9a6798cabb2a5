"""Brings back what a Beam job's workers report, and runs the jobs that only map.

Reports travel as files, because some runners have no metrics.
"""

import contextlib
import io
import os
import pickle
import textwrap
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import apache_beam as beam
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions

from schemas.errors import InputError, Key, Problem, suggestion
from trainer import storage

# The DirectRunner's own engine. Under the name "DirectRunner", Beam first downloads Prism.
LOCAL_RUNNER = "FnApiRunner"

Piece = TypeVar("Piece")
Report = TypeVar("Report")


class Reports:
    def __init__(self, scratch: str) -> None:
        self._folder = os.path.join(scratch, f".reports-{uuid.uuid4().hex}")
        tf.io.gfile.makedirs(self._folder)

    def send(self, name: str, report: object) -> None:
        """For workers. A repeated call replaces the report of that name."""
        with storage.create_file(os.path.join(self._folder, name)) as file:
            pickle.dump(report, file)

    def attempt(self, name: str, work: Callable[..., object], *arguments: Any) -> None:
        """Sends what `work` gives, or the `InputError` that it raises."""
        try:
            report = work(*arguments)
        except InputError as error:
            report = error
        self.send(name, report)

    def collect(self) -> list[Any]:
        """Gives the reports in the order of their names, or raises the `InputError`s among them."""
        paths = [os.path.join(self._folder, name) for name in tf.io.gfile.listdir(self._folder)]
        reports = [pickle.loads(storage.read_bytes(path)) for path in sorted(paths)]
        tf.io.gfile.rmtree(self._folder)
        errors = [report for report in reports if isinstance(report, InputError)]
        if errors:
            raise InputError(*dict.fromkeys(item for error in errors for item in error.problems))
        return reports


def map_pieces(
    pipeline: beam.Pipeline, work: Callable[[Piece], Report], pieces: Sequence[Piece], scratch: str
) -> list[Report]:
    """`work` must be idempotent. An `InputError` that it raises is raised here, unwrapped.

    Only the pieces' descriptions cross a shuffle, which Beam's local runner holds in memory.
    """
    if not pieces:
        return []
    reports = Reports(scratch)
    with pipeline:
        orders = pipeline | beam.Create((f"{n:012}", piece) for n, piece in enumerate(pieces))
        _ = orders | beam.MapTuple(lambda name, piece: reports.attempt(name, work, piece))
    return reports.collect()


def beam_options(given: Sequence[str]) -> list[str]:
    """Completes a user's options: without a runner among them, jobs run on this machine."""
    named = {option.partition("=")[0]: option.partition("=")[2] for option in given}
    if named.get("--runner", "DirectRunner").lower() not in ("directrunner", "direct"):
        return list(given)
    # Unless an image is named, TFX packs itself into an sdist before each job, for remote workers.
    return [*given, f"--runner={LOCAL_RUNNER}", "--sdk_container_image=unused"]


def check_options(given: Sequence[str], key: Key = ()) -> None:
    """Beam ignores a flag that it does not know, and ends the process on a bad value."""
    if not given:
        return
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            known = PipelineOptions(beam_options(given)).get_all_options()
        beam.runners.create_runner(known["runner"])
    except (SystemExit, ValueError, ImportError) as error:
        reason = printed.getvalue().rpartition("error: ")[2] if printed.getvalue() else str(error)
        message = f"Beam refuses its flags: {textwrap.shorten(reason, 300)}"
        raise InputError(Problem(message, key=key)) from None
    names, flags = [option.partition("=")[0] for option in given], [f"--{name}" for name in known]
    # Another runner may have flags that are not known here.
    for name in names if known["runner"] == LOCAL_RUNNER else ():
        if name not in flags and f"{name}s" not in flags:
            raise InputError(Problem(f"unknown flag {name}.{suggestion(name, flags)}", key=key))
