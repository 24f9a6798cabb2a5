"""Shares out the server's memory and its event loop, so that large requests cannot take all."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from grpc import StatusCode

from components.serving import limits
from components.serving.errors import RequestError

Result = TypeVar("Result")


class Budget:
    """An amount of bytes or rows that requests hold for a while.

    A holder of at most `small` may go a quarter past the limit, so large ones cannot shut it out.
    """

    def __init__(self, limit: int, small: int, refusal: str) -> None:
        self.used, self._limit, self._small, self._refusal = 0, limit, small, refusal

    def hold(self, amount: int = 0) -> "Hold":
        """Takes `amount` until the result is released, which the end of a `with` block does."""
        hold = Hold(self)
        hold.grow_to(amount)
        return hold

    def take(self, held: int, wanted: int) -> None:
        """Raises one holder's share from `held` to `wanted`, or refuses with `UNAVAILABLE`."""
        limit = self._limit + self._limit // 4 * (wanted <= self._small)
        if self.used - held + wanted > limit:
            raise RequestError(StatusCode.UNAVAILABLE, f"{self._refusal} Try again shortly.")
        self.used += wanted - held


class Hold:
    """One request's share of a budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._amount = budget, 0

    def grow_to(self, amount: int) -> None:
        if amount > self._amount:
            self._budget.take(self._amount, amount)
            self._amount = amount

    def __enter__(self) -> "Hold":
        return self

    def __exit__(self, *_: object) -> None:
        self._budget.used -= self._amount
        self._amount = 0


class Converter:
    """Parses and formats large messages in a thread, one at a time, and small ones at once."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "converter")
        self._turn = asyncio.Lock()

    async def run(self, size: int, function: Callable[..., Result], *arguments: Any) -> Result:
        if size <= limits.SMALL_BYTES:
            return function(*arguments)
        async with self._turn:
            loop, start = asyncio.get_running_loop(), time.perf_counter()
            try:
                return await loop.run_in_executor(self._thread, function, *arguments)
            finally:
                # A parser in C holds the interpreter's lock to its end, so the loop needs a turn.
                await asyncio.sleep(min((time.perf_counter() - start) / 4, 0.02))
