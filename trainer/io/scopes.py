"""Settings that hold for whatever is built or traced within a `with` block."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import TypeVar

Value = TypeVar("Value")


@contextlib.contextmanager
def setting(variable: contextvars.ContextVar[Value], value: Value) -> Iterator[Value]:
    """Gives `variable` the value within the block, and restores the earlier one after it."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
