"""Batches concurrent requests, and runs one batch at a time from a bounded queue.

There is no batching timeout: a batch holds the requests that arrived while the last one ran.
"""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
from grpc import StatusCode

from components.serving import limits
from components.serving.errors import RequestError, invalid
from components.serving.limits import BATCH_ROWS
from components.serving.tensors import Arrays, size_in_bytes
from schemas.errors import quote


@dataclass(eq=False)
class _Job:
    signature: str
    feeds: Arrays
    rows: int
    kind: Hashable | None
    """Jobs with the same kind can share a batch. A job whose kind is None runs alone."""
    answer: "asyncio.Future[Arrays]"


class Batcher:
    def __init__(self, run: Callable[[str, Arrays], Arrays]) -> None:
        """`run(signature, feeds)` runs the model. It blocks, so it is called in a thread."""
        self._run = run
        self._waiting: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None
        self._rows = self._bytes = 0

    async def answer(self, signature: str, feeds: Arrays, by_row: bool) -> Arrays:
        """Queues a request, and returns its outputs.

        Args:
            signature: The name of the signature to run.
            feeds: The input arrays by name.
            by_row: Whether the rows may be batched with other requests' rows or split up.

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
        places = max(rows, 1)
        if self._rows + places > limits.QUEUE_ROWS or self._bytes + size > limits.QUEUE_BYTES:
            raise RequestError(StatusCode.UNAVAILABLE, "The queue is full. Try again shortly.")

        self._rows += places
        self._bytes += size
        try:
            if not by_row:
                return await self._submit(signature, feeds, rows, None)
            kind = (signature, *(feeds[name].shape[1:] for name in sorted(feeds)))
            parts = []
            # One part at a time, so that a large request does not hold up the small ones.
            for start in range(0, places, BATCH_ROWS):
                count = min(BATCH_ROWS, rows - start)
                parts.append(await self._submit(signature, _cut(feeds, start, count), count, kind))
            return _join(parts)
        finally:
            self._rows -= places
            self._bytes -= size

    async def _submit(
        self, signature: str, feeds: Arrays, rows: int, kind: Hashable | None
    ) -> Arrays:
        job = _Job(signature, feeds, rows, kind, asyncio.get_running_loop().create_future())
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
        while self._waiting:
            batch = self._next_batch()
            results = await asyncio.to_thread(self._results, batch)
            for job, result in zip(batch, results, strict=True):
                if job.answer.cancelled():
                    continue
                if isinstance(result, RequestError):
                    job.answer.set_exception(result)
                else:
                    job.answer.set_result(result)
        self._worker = None

    def _next_batch(self) -> list[_Job]:
        """Takes the oldest job, so that none starves, and the others that fit in its batch."""
        first, *others = self._waiting
        batch, rows, self._waiting = [first], first.rows, []
        for job in others:
            if first.kind and job.kind == first.kind and rows + job.rows <= BATCH_ROWS:
                batch.append(job)
                rows += job.rows
            else:
                self._waiting.append(job)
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
        outputs = self._run(batch[0].signature, _join([job.feeds for job in batch]))
        if batch[0].kind is None:
            return [outputs]
        answers, start = [], 0
        for job in batch:
            answers.append(_cut(outputs, start, job.rows))
            start += job.rows
        for name, values in outputs.items():
            if len(values) != start:
                message = f"Output {quote(name)} has {len(values)} rows for {start} input rows."
                raise RequestError(StatusCode.INTERNAL, message)
        return answers


def _cut(arrays: Arrays, start: int, count: int) -> Arrays:
    return {name: values[start : start + count] for name, values in arrays.items()}


def _join(parts: list[Arrays]) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
