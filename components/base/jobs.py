"""Starts Beam jobs, and collects their workers' results.

The results are passed as files, because some runners do not support Beam's metrics.
"""

import os
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import apache_beam as beam

from components.base.cores import NO_TIME, TimeEstimate, timed, worker_options
from components.base.runners import leaves_workers_open
from schemas.errors import InputError
from trainer.io import folders, storage

_LEAST_PIECES_TO_TIME = 4

Piece = TypeVar("Piece")
Report = TypeVar("Report")


class Reports:
    """A scratch folder through which workers send their results to the step."""

    def __init__(self, scratch: str) -> None:
        self._folder = os.path.join(scratch, f".reports-{uuid.uuid4().hex}")
        folders.make(self._folder)

    def send(self, name: str, report: object) -> None:
        """Stores a worker's result. If Beam retries the work, the new one replaces the old."""
        with storage.create_file(os.path.join(self._folder, name)) as file:
            pickle.dump(report, file)

    def attempt(self, name: str, work: Callable[..., object], *arguments: Any) -> None:
        """Sends what `work` returns, or the `InputError` that it raises."""
        try:
            report = work(*arguments)
        except InputError as error:
            report = error
        self.send(name, report)

    def collect(self) -> list[Any]:
        """Returns the results sorted by name, or raises the `InputError`s among them."""
        paths = [os.path.join(self._folder, name) for name in folders.children(self._folder)]
        reports = [pickle.loads(storage.read_bytes(path)) for path in sorted(paths)]
        folders.remove(self._folder)
        errors = [report for report in reports if isinstance(report, InputError)]
        if errors:
            raise InputError(*dict.fromkeys(item for error in errors for item in error.problems))
        return reports


class Jobs:
    """Starts a step's Beam jobs. By default they use all cores if that is faster."""

    def __init__(self, options: Sequence[str]) -> None:
        self._options = list(options)

    def options(self, forecast: TimeEstimate) -> list[str]:
        """Returns Beam's flags for a job that would take `forecast` in one process."""
        is_open = leaves_workers_open(self._options)
        return self._options + (worker_options(forecast) if is_open else [])

    def pipeline(self, forecast: TimeEstimate = NO_TIME) -> beam.Pipeline:
        """Returns an empty Beam pipeline with those flags."""
        return beam.Pipeline(argv=self.options(forecast))

    def map(
        self, work: Callable[[Piece], Report], pieces: Sequence[Piece], scratch: str
    ) -> list[Report]:
        """Calls `work` on each piece in a Beam job.

        If there are only a few pieces, and the flags leave it open where they run, it calls `work`
        itself, since starting a job would take longer than they do.

        Args:
            work: An idempotent function, since Beam may retry it.
            pieces: Small descriptions of the work, such as paths. They pass through a shuffle,
                which Beam's local runner holds in memory.
            scratch: A folder that all workers can write to.

        Returns:
            The results, in the order of `pieces`.

        Raises:
            InputError: With the problems of all calls that raised one.
        """
        if not pieces:
            return []
        reports, forecast = Reports(scratch), NO_TIME
        named = [(f"{number:012}", piece) for number, piece in enumerate(pieces)]

        def process(name: str, piece: Piece) -> None:
            reports.attempt(name, work, piece)

        if leaves_workers_open(self._options):
            if len(named) < _LEAST_PIECES_TO_TIME:
                for name, piece in named:
                    process(name, piece)
                return reports.collect()
            # The first piece also loads and traces, so the second one is timed.
            process(*named.pop(0))
            forecast = timed(lambda: process(*named.pop(0))).times(len(named))
        with self.pipeline(forecast) as pipeline:
            _ = pipeline | beam.Create(named) | beam.MapTuple(process)
        return reports.collect()
