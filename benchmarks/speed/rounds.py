"""Times Weft and its peers alternately, so that a slow spell of the machine affects them all."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from benchmarks.runs import ROOT

PEERS = ROOT / "benchmarks/peers"
PEER_PYTHON = ROOT / ".venv-peers/bin/python"
Side = Callable[[], float]
"""A function that does the work once and returns how many seconds it took."""


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    theirs: str
    ratios: list[float]
    """The peer's time divided by Weft's in each round. Above 1, Weft is faster."""

    def __str__(self) -> str:
        spread = f"{min(self.ratios):.2f} to {max(self.ratios):.2f}"
        ratio = f"{statistics.median(self.ratios):.2f}"
        cells = [*self[:4], ratio, spread if len(self.ratios) > 1 else "one round"]
        return f"| {' | '.join(cells)} |"


class Peer:
    """A script in benchmarks/peers/, which keeps its model loaded between rounds."""

    def __init__(self, script: str, **job: Any) -> None:
        self._process = subprocess.Popen(
            [PEER_PYTHON, PEERS / script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._job, self.answers = job, None

    def __call__(self) -> float:
        print(json.dumps(self._job), file=self._process.stdin, flush=True)
        self._job = None
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"{self._process.args[1]} failed.")
        seconds, self.answers = json.loads(line)
        return seconds

    def close(self) -> None:
        self._process.communicate()


def command(*line: object, allowed: tuple[int, ...] = (0,), **environment: str) -> str:
    env = os.environ | environment
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, env=env)
    if done.returncode not in allowed:
        raise SystemExit(done.stderr)
    return done.stdout


def clocked(work: Callable[[], object]) -> Side:
    def side() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return side


def alternate(sides: Mapping[str, Side], rounds: int, warm_up: bool = True) -> dict[str, list]:
    """Runs the sides alternately, and returns each one's seconds in every round."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds + warm_up):
        for name, side in sides.items():
            seconds[name].append(side())
        print({name: round(times[-1], 4) for name, times in seconds.items()}, file=sys.stderr)
    return {name: times[warm_up:] for name, times in seconds.items()}


def compared(work: str, seconds: Mapping[str, list], show: Callable[[float], str]) -> list[Row]:
    """Returns a table row for each peer. The first entry of `seconds` is Weft's.

    `show` formats a round's seconds as the figure to print.
    """
    (_, ours), *peers = seconds.items()
    return [
        Row(
            work,
            show(statistics.median(ours)),
            peer,
            show(statistics.median(theirs)),
            [b / a for a, b in zip(ours, theirs, strict=True)],
        )
        for peer, theirs in peers
    ]


def rate(count: float, unit: str) -> Callable[[float], str]:
    return lambda seconds: f"{count / seconds:,.{int(count < 20 * seconds)}f} {unit}/s"


def in_seconds(seconds: float) -> str:
    return f"{seconds:,.1f} s"
