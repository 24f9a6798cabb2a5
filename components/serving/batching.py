"""Batches concurrent requests, and runs the batches from a bounded queue.

There is no batching timeout: a batch holds the requests that arrived while the last one ran. Slow
work, which is an explanation or a long text, has a lane of its own, so other requests pass it.
"""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

from grpc import StatusCode

from components.serving import arrays, limits
from components.serving.budget import Budget
from components.serving.errors import RequestError, invalid
from components.serving.limits import BATCH_BYTES, BATCH_ROWS
from components.serving.tensors import Arrays, size_in_bytes
from schemas.errors import quote

_SLOW_SIGNATURES = {"explain": 8, "explain_integrated": 1}
"""The signatures that compute gradients, and the most rows in a batch of each."""
_SLOW_THREAD = ThreadPoolExecutor(1, "slow-lane")
"""All models share it, so the memory that a long text takes is taken only once."""
_TURN_BYTES = 4096
"""For each time this size, a job lets one more batch of later and smaller jobs go first."""
_FULL = "The queue is full."


@dataclass(eq=False)
class _Job:
    signature: str
    feeds: Arrays
    rows: int
    work: int
    """Its size in bytes of text."""
    kind: Hashable | None
    """Jobs with the same kind can share a batch. A job whose kind is None runs alone."""
    answer: "asyncio.Future[Arrays]"
    turn: int = 0


class Batcher:
    """The queue of one version.

    Attributes:
        rows: The rows that were accepted and are not yet answered.
    """

    def __init__(
        self,
        run: Callable[[str, Arrays], Arrays],
        padded: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        """Sets up an empty queue.

        Args:
            run: Runs a signature on some feeds. It blocks, so it is called in a thread.
            padded: By signature, the outputs of open width, and the output with their lengths.
        """
        self._padded = padded or {}
        self._quick, self._slow = _Lane(run, None), _Lane(run, _SLOW_THREAD)
        self.rows = Budget(limits.QUEUE_ROWS, limits.SMALL_ROWS, _FULL)
        self._bytes = Budget(limits.QUEUE_BYTES, limits.SMALL_BYTES, _FULL)

    def report_batches(self, on_batch: Callable[[int], None]) -> None:
        """Has `on_batch` told the number of rows in each batch from now on."""
        self._quick.on_batch = self._slow.on_batch = on_batch

    async def answer(
        self,
        signature: str,
        feeds: Arrays,
        by_row: bool,
        on_part: Callable[[Arrays], None] = lambda _: None,
    ) -> Arrays:
        """Queues a request, and returns its outputs.

        Args:
            signature: The name of the signature to run.
            feeds: The input arrays by name.
            by_row: Whether the rows may be batched with other requests' rows or split up.
            on_part: Sees the outputs of each part, and may raise an error to stop the rest.

        Raises:
            RequestError: If the request is invalid or too large, the queue is full or the run
                fails.
        """
        lengths = {len(values) for values in feeds.values() if values.ndim}
        if by_row and len(lengths) > 1:
            raise invalid(f"The inputs must have equally many rows. They have {sorted(lengths)}.")
        rows, size = max(lengths, default=1), size_in_bytes(feeds)
        limits.check_rows(rows, limits.REQUEST_ROWS if by_row else BATCH_ROWS)
        limits.check_bytes(size)

        async def submit(part: Arrays, work: list[int], kind: Hashable | None) -> Arrays:
            is_slow = signature in _SLOW_SIGNATURES or max(work, default=0) > limits.SMALL_BYTES
            future = asyncio.get_running_loop().create_future()
            job = _Job(signature, part, len(work) if kind else rows, sum(work), kind, future)
            on_part(outputs := await (self._slow if is_slow else self._quick).submit(job))
            return outputs

        with self.rows.hold(max(rows, 1)), self._bytes.hold(size):
            if not by_row:
                return await submit(feeds, [size], None)
            kind = (signature, *(feeds[name].shape[1:] for name in sorted(feeds)))
            work, parts = arrays.work_by_row(feeds), []
            # One part at a time, so that a large request does not hold up the small ones.
            for start, stop in arrays.spans(work, _most_rows(signature)):
                part = await submit(arrays.cut(feeds, start, stop), work[start:stop], kind)
                parts.append(arrays.trimmed(part, self._padded.get(signature, {})))
            return arrays.join(parts)


class _Lane:
    """Runs one batch at a time, in one of the `threads` or else in the loop's own."""

    def __init__(self, run: Callable[[str, Arrays], Arrays], threads: Executor | None) -> None:
        self._run, self._threads = run, threads
        self._waiting: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None
        self._batches = 0
        self.on_batch: Callable[[int], None] = lambda _: None

    async def submit(self, job: _Job) -> Arrays:
        job.turn = self._batches + job.work // _TURN_BYTES
        self._waiting.append(job)
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())
        try:
            return await job.answer
        except asyncio.CancelledError:
            # The client has disconnected.
            if job in self._waiting:
                self._waiting.remove(job)
            raise

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch = self._next_batch()
            self.on_batch(sum(job.rows for job in batch))
            results = await loop.run_in_executor(self._threads, self._results, batch)
            for job, result in zip(batch, results, strict=True):
                if job.answer.cancelled():
                    continue
                if isinstance(result, RequestError):
                    job.answer.set_exception(result)
                else:
                    job.answer.set_result(result)
        self._worker = None

    def _next_batch(self) -> list[_Job]:
        """Takes the job whose turn is first, and the others that fit in its batch."""
        first, *others = sorted(self._waiting, key=lambda job: job.turn)
        batch, rows, work, self._waiting = [first], first.rows, first.work, []
        for job in others:
            fits = rows + job.rows <= _most_rows(job.signature) and work + job.work <= BATCH_BYTES
            if first.kind and job.kind == first.kind and fits:
                batch.append(job)
                rows, work = rows + job.rows, work + job.work
            else:
                self._waiting.append(job)
        self._batches += 1
        return batch

    def _results(self, batch: list[_Job]) -> list[Arrays | RequestError]:
        """Runs a batch. If it fails, bisects it so that only the bad requests get an error."""
        try:
            return [*self._answers(batch)]
        except Exception as error:
            if len(batch) == 1:
                return [RequestError.of(error)]
        # Retry outside the handler, or one request's error would become the context of another's.
        half = len(batch) // 2
        return self._results(batch[:half]) + self._results(batch[half:])

    def _answers(self, batch: list[_Job]) -> list[Arrays]:
        outputs = self._run(batch[0].signature, arrays.join([job.feeds for job in batch]))
        if batch[0].kind is None:
            return [outputs]
        answers, start = [], 0
        for job in batch:
            answers.append(arrays.cut(outputs, start, start + job.rows))
            start += job.rows
        for name, values in outputs.items():
            if len(values) != start:
                message = f"Output {quote(name)} has {len(values)} rows for {start} input rows."
                raise RequestError(StatusCode.INTERNAL, message)
        return answers


def _most_rows(signature: str) -> int:
    return _SLOW_SIGNATURES.get(signature, BATCH_ROWS)
