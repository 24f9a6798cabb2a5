"""Runs an example's spec for a benchmark."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEFT = Path(sys.executable).with_name("weft")


def run(folder: Path, name: str, example: str, *overrides: str) -> dict:
    """Runs an example, and returns the output of `weft run --json`, even if it is refused."""
    line = [WEFT, "run", ROOT / f"examples/{example}.yaml"]
    # Each run pushes to a separate folder, so that the gate does not compare it with another.
    for override in [*overrides, f"push.to={folder / 'serving' / name}"]:
        line += ["--set", override]
    done = subprocess.run([*line, "--workdir", folder / example, "--json"], stdout=subprocess.PIPE)
    if done.returncode not in (0, 3):
        raise SystemExit(done.returncode)
    return json.loads(done.stdout)


def estimate(result: dict, metric: str) -> str:
    value, low, high = result["comparisons"][metric]["candidate"].values()
    return f"{metric} {value:.4f} ({low:.3f} to {high:.3f})"


def main(description: str, *parts: Callable[[Path], None]) -> None:
    """Runs the parts that the command line names, or all."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(named)}")
    options = parser.parse_args()
    for name in options.parts or named:
        named[name](options.folder.resolve())
