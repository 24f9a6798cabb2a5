"""Starts Beam jobs, and brings back what their workers report.

Reports travel as files, because some runners have no metrics.
"""

import os
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import apache_beam as beam
import tensorflow as tf

from components.base.cores import NO_TIME, TimeEstimate, timed, worker_options
from components.base.runners import leaves_workers_open
from schemas.errors import InputError
from trainer.io import storage

_LEAST_PIECES_TO_TIME = 4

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


class Jobs:
    """Starts a step's Beam jobs. Unless the user chose otherwise, on all cores where that pays."""

    def __init__(self, options: Sequence[str]) -> None:
        self._options = list(options)

    def options(self, forecast: TimeEstimate) -> list[str]:
        is_open = leaves_workers_open(self._options)
        return self._options + (worker_options(forecast) if is_open else [])

    def pipeline(self, forecast: TimeEstimate = NO_TIME) -> beam.Pipeline:
        return beam.Pipeline(argv=self.options(forecast))

    def map(
        self, work: Callable[[Piece], Report], pieces: Sequence[Piece], scratch: str
    ) -> list[Report]:
        """`work` must be idempotent. An `InputError` that it raises is raised here, unwrapped.

        Only the pieces' descriptions cross a shuffle, which Beam's local runner holds in memory.
        """
        if not pieces:
            return []
        reports, forecast = Reports(scratch), NO_TIME
        orders = [(f"{number:012}", piece) for number, piece in enumerate(pieces)]

        def carry_out(name: str, piece: Piece) -> None:
            reports.attempt(name, work, piece)

        if len(orders) >= _LEAST_PIECES_TO_TIME and leaves_workers_open(self._options):
            # The first piece also loads and traces, so the second one is timed.
            carry_out(*orders.pop(0))
            forecast = timed(lambda: carry_out(*orders.pop(0))).times(len(orders))
        with self.pipeline(forecast) as pipeline:
            _ = pipeline | beam.Create(orders) | beam.MapTuple(carry_out)
        return reports.collect()
