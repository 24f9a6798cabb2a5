"""Runs an example's spec for a benchmark."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEFT = Path(sys.executable).with_name("weft")


def run(folder: Path, name: str, example: str, *overrides: str) -> dict:
    """Gives what `weft run --json` prints, for a refused model too."""
    line = [WEFT, "run", ROOT / f"examples/{example}.yaml"]
    # A folder of versions for each run, so that none is judged against another.
    for override in [*overrides, f"push.to={folder / 'serving' / name}"]:
        line += ["--set", override]
    done = subprocess.run([*line, "--workdir", folder / example, "--json"], stdout=subprocess.PIPE)
    if done.returncode not in (0, 3):
        raise SystemExit(done.returncode)
    return json.loads(done.stdout)
