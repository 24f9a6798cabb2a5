"""What the REST and gRPC front ends share: the models, the budgets and the monitoring."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, Protocol

from grpc import StatusCode

from components.serving import limits
from components.serving.budget import Budget, Converter
from components.serving.errors import RequestError
from components.serving.monitoring.exchange import Exchange
from components.serving.monitoring.monitor import Monitor
from components.serving.queries import Run
from components.serving.tensors import Arrays, size_in_bytes
from components.serving.version import Version
from components.serving.watcher import Watcher

VERSION_HEADER = "Weft-Model-Version"


class Models(Protocol):
    """The models in service. A `Watcher` is one model, and a `ModelSet` several."""

    report: Callable[[str], None]

    @property
    def watchers(self) -> Sequence[Watcher]: ...

    async def start(self) -> None: ...

    async def watch(self) -> None: ...

    def watcher_of(self, name: str) -> Watcher: ...


class Service:
    """The state of one server.

    Attributes:
        loaded: Is set once the first versions are in service. Requests wait for it.
        open_requests: How many requests have begun and are not yet answered.
    """

    def __init__(self, models: Models, monitor: Monitor | None = None) -> None:
        self.models, self.monitor = models, monitor or Monitor(models.report)
        self.loaded, self.is_stopping, self.open_requests = asyncio.Event(), False, 0
        small = limits.SMALL_BYTES
        self.bodies = Budget(limits.BODY_BYTES, small, "Too many large requests are arriving.")
        self._answers = Budget(limits.ANSWER_BYTES, 64 * small, "Too many large answers are due.")
        self.converter = Converter()
        self.monitor.metrics.follow_bytes("requests", lambda: self.bodies.used)
        self.monitor.metrics.follow_bytes("answers", lambda: self._answers.used)

    @classmethod
    def of(cls, given: "Service | Models") -> "Service":
        """Returns `given`, or a service without a log or a record over models that are loaded."""
        if isinstance(given, Service):
            return given
        service = cls(given)
        service.loaded.set()
        return service

    @property
    def is_ready(self) -> bool:
        return self.loaded.is_set() and not self.is_stopping

    @contextlib.contextmanager
    def exchange(self, protocol: str, client: str) -> Iterator[Exchange]:
        """Counts and logs the request that the block handles."""
        exchange = Exchange(protocol, client)
        self.open_requests += 1
        try:
            yield exchange
        except asyncio.CancelledError:
            exchange.code = StatusCode.CANCELLED
            raise
        finally:
            self.open_requests -= 1
            exchange.seconds = time.perf_counter() - exchange.started
            self.monitor.finished(exchange)

    def failure(self, exchange: Exchange, error: Exception) -> RequestError:
        """Returns the error for the client, and tells the operator of an internal one."""
        failure = RequestError.of(error)
        exchange.code = failure.code
        if failure.code in (StatusCode.INTERNAL, StatusCode.UNKNOWN, StatusCode.DATA_LOSS):
            self.models.report(f"A request failed: {failure}")
        return failure

    def watcher(self, exchange: Exchange, spec: Any) -> Watcher:
        watcher = self.models.watcher_of(spec.name)
        exchange.model = watcher.name
        return watcher

    def version(self, exchange: Exchange, spec: Any) -> Version:
        """Returns the version that a request's `ModelSpec` asks for."""
        version = self.watcher(exchange, spec).find(spec)
        exchange.version = version.number
        return version

    @contextlib.asynccontextmanager
    async def answering(
        self, exchange: Exchange, version: Version, runs: Sequence[Run], copies: int = 1
    ) -> AsyncIterator[list[Arrays]]:
        """Yields each run's outputs, which count against the budget until the block ends.

        `copies` is how many times their size the protocol needs to send them.
        """
        exchange.signature, exchange.rows = runs[0].signature, runs[0].rows
        key, computed = (version.model, version.number), 0
        # The inputs stay in memory too, for as long as the client takes to receive the answer.
        inputs = sum(size_in_bytes(run.feeds) for run in runs)
        version.batcher.report_batches(functools.partial(self.monitor.metrics.count_batch, key))

        def reserve(size: int) -> None:
            limits.check_answer(size, exchange.rows)
            hold.grow_to(min(inputs + size * copies, limits.ANSWER_BYTES))

        def on_part(outputs: Arrays) -> None:
            # The length of a text, such as a passage, is known only once it is computed.
            nonlocal computed
            computed += size_in_bytes(outputs)
            reserve(computed)

        limits.check_bytes(max(size_in_bytes(run.feeds) for run in runs))
        with self._answers.hold() as hold:
            reserve(sum(run.rows * version.row_bytes[run.signature] for run in runs))
            outputs = [await version.answer(*run, on_part) for run in runs]
            reserve(sum(values.nbytes for own in outputs for values in own.values()))
            self.monitor.answered(version, runs[0], outputs[0])
            yield outputs

    def update_metrics(self) -> None:
        versions = [own for watcher in self.models.watchers for own in watcher.versions.values()]
        self.monitor.metrics.set_versions(
            {(own.model, own.number): own.batcher.rows.used for own in versions}
        )
