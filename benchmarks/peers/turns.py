"""A peer's side of benchmarks/speed/rounds.py."""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any


def take_turns(prepare: Callable[..., Callable[[], tuple[float, Any]]]) -> None:
    """The first line of stdin holds `prepare`'s arguments. Each line asks for one round."""
    work = None
    for line in sys.stdin:
        with contextlib.redirect_stdout(sys.stderr):
            work = work or prepare(**json.loads(line))
            seconds_and_answers = work()
        print(json.dumps(seconds_and_answers), flush=True)
