"""Passes each request on to the metrics, the access log and the record."""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from components.serving.description import DEFAULT, Description
from components.serving.monitoring.access_log import AccessLog, access_line
from components.serving.monitoring.background import Background
from components.serving.monitoring.exchange import Exchange
from components.serving.monitoring.metrics import Metrics
from components.serving.monitoring.recorder import Recorder
from components.serving.queries import Run
from components.serving.tensors import size_in_bytes

_OVERHEAD = 1024
"""About the bytes of the objects around a queued write."""


class Monitor:
    def __init__(
        self,
        report: Callable[[str], None],
        access_log: AccessLog | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        self.metrics, self._access_log, self._recorder = Metrics(), access_log, recorder
        self._writers = {
            name: Background(name, report, self.metrics.lost_lines.labels(name).inc)
            for name, is_on in (("access log", access_log), ("record", recorder))
            if is_on
        }

    def answered(self, version: Description, run: Run, outputs: Mapping[str, np.ndarray]) -> None:
        self.metrics.count_answers((version.model, version.number), version.known_labels, outputs)
        if not self._recorder:
            return
        roles = sorted(version.signatures.get(DEFAULT, version.signatures[run.signature]).inputs)
        described = version.model, version.number, run.signature, roles
        if sample := self._recorder.sample(*described, run.feeds, outputs):
            lines = len(next(iter(sample.feeds.values())))
            size = size_in_bytes(sample.feeds) + size_in_bytes(sample.answers) + lines * _OVERHEAD
            write = functools.partial(self._recorder.write, sample)
            self._writers["record"].submit(write, lines, size)

    def finished(self, exchange: Exchange) -> None:
        self.metrics.count_request(exchange)
        if self._access_log:
            write = functools.partial(self._access_log, access_line(exchange))
            self._writers["access log"].submit(write, 1, _OVERHEAD)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
