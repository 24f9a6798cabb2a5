"""Lets a method declare something about itself that need not hold for an override."""

from collections.abc import Callable
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


def mark(claim: str) -> Callable[[Method], Method]:
    """Returns a decorator that marks a method with `claim`. An override does not inherit it."""

    def decorate(method: Method) -> Method:
        method.__dict__.setdefault("marks", set()).add(claim)
        return method

    return decorate


def is_marked(method: Callable[..., Any], claim: str) -> bool:
    """Returns whether `method` was decorated with `mark(claim)`."""
    return claim in getattr(method, "marks", ())
