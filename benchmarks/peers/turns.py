"""The loop that a peer script runs when benchmarks/speed/rounds.py starts it."""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any


def take_turns(prepare: Callable[..., Callable[[], tuple[float, Any]]]) -> None:
    """Runs one round for each line of stdin. The first line holds `prepare`'s arguments."""
    work = None
    for line in sys.stdin:
        with contextlib.redirect_stdout(sys.stderr):
            work = work or prepare(**json.loads(line))
            seconds_and_answers = work()
        print(json.dumps(seconds_and_answers), flush=True)
