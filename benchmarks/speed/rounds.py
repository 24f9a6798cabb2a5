"""Times Weft and its peers in turns, so that a slow minute of the machine hits all of them."""

import json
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
"""Does the work once, and gives its seconds."""


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    theirs: str
    ratios: list[float]
    """Of each round. Above 1, Weft is ahead."""

    def __str__(self) -> str:
        spread = f"{min(self.ratios):.2f} to {max(self.ratios):.2f}"
        ratio = f"{statistics.median(self.ratios):.2f}"
        cells = [*self[:4], ratio, spread if len(self.ratios) > 1 else "one round"]
        return f"| {' | '.join(cells)} |"


class Peer:
    """A script of benchmarks/peers/, which waits between rounds with its model loaded."""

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


def command(*line: object) -> str:
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def clocked(work: Callable[[], object]) -> Side:
    def side() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return side


def alternate(sides: Mapping[str, Side], rounds: int, warm_up: bool = True) -> dict[str, list]:
    """Gives each side's seconds by round."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds + warm_up):
        for name, side in sides.items():
            seconds[name].append(side())
        print({name: round(own[-1], 4) for name, own in seconds.items()}, file=sys.stderr)
    return {name: own[warm_up:] for name, own in seconds.items()}


def compared(work: str, seconds: Mapping[str, list], show: Callable[[float], str]) -> list[Row]:
    """The first side is Weft's. `show` turns a round's seconds into the figure to print."""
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
    return lambda seconds: f"{count / seconds:,.0f} {unit}/s"
