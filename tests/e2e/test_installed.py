"""Weft installed by plain pip, away from the checkout. It downloads TFX, which takes minutes."""

import json
import subprocess
import sys

import pytest

from tests import toy


def run(*line, cwd):
    done = subprocess.run(list(map(str, line)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_from_a_git_url_and_from_a_wheel_it_runs_among_the_users_modules(tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    programs, url = tmp_path / "env/bin", f"git+{toy.ROOT.as_uri()}"
    run(programs / "pip", "install", "--upgrade", "pip", cwd=tmp_path)
    run(programs / "pip", "wheel", "--no-deps", url, cwd=tmp_path)
    for name, source in {"git": url, "wheel": next(tmp_path.glob("*.whl"))}.items():
        run(programs / "pip", "uninstall", "--yes", "weft-pipelines", cwd=tmp_path)
        run(programs / "pip", "install", "--no-compile", source, cwd=tmp_path)
        folder = toy.project(tmp_path / name).parent
        (folder / "trainer").mkdir()
        for own in ("pipeline.py", "trainer/__init__.py"):
            (folder / own).write_text("raise SystemExit('the user has this name too')")
        run(programs / "weft", "init", "train.csv", cwd=folder)
        result = json.loads(run(programs / "weft", "run", "toy.yaml", "--json", cwd=folder))
        assert result["metrics"]["accuracy"] > 0.9
        assert result["pushed"]
