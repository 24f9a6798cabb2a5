"""Marks the few functions that an export to another runtime replaces while it traces a task."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from trainer.io.scopes import setting

Function = TypeVar("Function", bound=Callable[..., Any])
StandIns = Mapping[Callable[..., Any], Callable[..., Any]]

_ACTIVE: contextvars.ContextVar[StandIns] = contextvars.ContextVar("stand_ins")


def replaceable(function: Function) -> Function:
    """Lets `standing_in` replace a function or a method. The original is its `__wrapped__`."""

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return _ACTIVE.get({}).get(call, function)(*arguments, **named)

    return cast(Function, call)


@contextlib.contextmanager
def standing_in(stand_ins: StandIns) -> Iterator[None]:
    """Calls each stand-in in the place of its `replaceable` function, in this thread's block."""
    with setting(_ACTIVE, stand_ins):
        yield
