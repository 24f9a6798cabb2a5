"""Weft installed in a new environment, away from the checkout, among the user's own modules."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests import toy

UV = toy.ROOT / ".tools/bin/uv"
PACKAGES = ("weft", "pipeline", "components", "trainer", "schemas")

# It has no `__main__` guard, and it imports the user's modules before and after Weft.
SCRIPT = """
import json, pipeline
import pandas, weft

rows = pandas.read_csv("train.csv")
result = weft.run("toy.yaml", set={"name": "api", "data.train": rows})
model = weft.load("serving/api")
in_a_process = ["--direct_num_workers=1", "--direct_running_mode=multi_processing"]
model.predict_file("train.csv", "answers.jsonl", beam_options=in_a_process)
import components, schemas, trainer
print(json.dumps({
    "accuracy": result.metrics["accuracy"],
    "label": model.predict(["my old dog"])[0]["label"],
    "owners": [own.OWNER for own in (pipeline, components, schemas, trainer)],
    "weft": weft.__file__,
    "worker": weft.check("toy.yaml", set={"task": "where:Task"}).spec["task"]["files"],
}))
"""

# As an own task it is imported in the worker, so it can tell where Weft's packages were found.
WHERE = f"""
import sys
from schemas.tasks import ClassifyOptions

class Options(ClassifyOptions):
    files: list[str] = [sys.modules[name].__file__ for name in {PACKAGES}]

class Task(list[Options]): ...
"""


def run(*line, cwd, **variables):
    """Runs a command without the `PYTHONPATH` that may lead to the checkout."""
    # Without bytecode, each process would compile TensorFlow's modules again.
    dropped = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    env = {name: own for name, own in os.environ.items() if name not in dropped} | variables
    done = subprocess.run(list(map(str, line)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_the_main_job(environment, folder):
    toy.project(folder)
    (folder / "trainer").mkdir()
    for own in ("pipeline.py", "components.py", "schemas.py", "trainer/__init__.py"):
        (folder / own).write_text("OWNER = 'user'")
    (folder / "job.py").write_text(SCRIPT)
    (folder / "where.py").write_text(WHERE)

    command = environment / "bin/weft"
    assert run(command, "--version", cwd=folder).startswith("weft ")
    run(command, "init", "train.csv", cwd=folder)
    result = json.loads(run(command, "run", "toy.yaml", "--json", cwd=folder))
    assert result["metrics"]["accuracy"] > 0.9
    assert result["pushed"] == str(folder / "serving/toy/1")

    found = json.loads(run(environment / "bin/python", "job.py", cwd=folder, PYTHONPATH="."))
    assert found["accuracy"] > 0.9
    assert (found["label"], found["owners"]) == ("animal", ["user"] * 4)
    assert len((folder / "answers.jsonl").read_text().splitlines()) == 400
    places = [found["weft"], *found["worker"]]
    assert [path.startswith(str(environment)) for path in places] == [True] * 6, places


@pytest.mark.slow
def test_a_wheel_runs_the_main_job_from_the_command_and_the_api(tmp_path):
    """The other packages come at their locked versions from uv's cache, which takes seconds."""
    source, environment = tmp_path / "source", tmp_path / "env"
    for name in PACKAGES:
        shutil.copytree(
            toy.ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    shipped = {str(own.relative_to(source)) for own in source.rglob("*") if own.is_file()}
    for name in ("pyproject.toml", "setup.py", "README.md", "uv.lock"):
        shutil.copy(toy.ROOT / name, source)

    def uv(*arguments):
        run(UV, *arguments, "--python", sys.executable, cwd=source)

    uv("build", "--out-dir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert shipped - set(archive.namelist()) == set()
    assert "weft/py.typed" in shipped
    uv("export", "--frozen", "--no-dev", "--no-emit-project", "--output-file", "locked.txt")
    uv("venv", environment)
    install = [UV, "pip", "install", "--python", environment]
    for packages in (["--no-deps", "--requirement", "locked.txt"], [wheel]):
        run(*install, *packages, cwd=source, UV_COMPILE_BYTECODE="0")
    shutil.rmtree(source)
    check_the_main_job(environment, tmp_path / "project")


@pytest.mark.slow
def test_a_git_url_runs_the_main_job_from_the_command_and_the_api(tmp_path):
    """Plain pip resolves and downloads every dependency, which takes minutes."""
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = tmp_path / "env/bin/pip"
    run(pip, "install", "--upgrade", "pip", cwd=tmp_path)
    run(pip, "install", "--no-compile", f"git+{toy.ROOT.as_uri()}", cwd=tmp_path)
    check_the_main_job(tmp_path / "env", tmp_path / "project")
