"""The image's entry script and the chief's wrapper, with stand-ins for the programs they start."""

import os
import subprocess

import pytest

from tests.kubeflow import manifests


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return install


@pytest.mark.parametrize(
    ("arguments", "program"),
    [
        (["--id=1-1", "--provision_endpoint=localhost:1"], "boot"),  # Flink and Spark
        (["--id=1", "--logging_endpoint=a:1", "--control_endpoint=a:2"], "boot"),  # Dataflow
        (["--id", "1", "--provision_endpoint", "localhost:1"], "boot"),
        (["--worker_pool"], "boot"),
        (["--worker_pool=true"], "boot"),
        (["run", "my spec.yaml"], "weft"),
        (["explain", "model", "what is --worker_pool for?", "--worker_pool"], "weft"),
        (["--version"], "weft"),
        ([], "weft"),
    ],
)
def test_the_entry_script_tells_beam_s_flags_from_weft_s(installed, arguments, program):
    boot, _ = (installed(name, f'printf "%s\\n" {name} "$@"') for name in ("boot", "weft"))
    script = (manifests.FOLDER / "entry.sh").read_text().replace("/opt/apache/beam/boot", str(boot))
    printed = subprocess.check_output([installed("entry", script), *arguments], text=True)
    assert printed.splitlines() == [program, *arguments]


@pytest.mark.parametrize(("code", "seen"), [(0, 0), (1, 143), (2, 2), (3, 3), (137, 137)])
def test_the_operator_restarts_the_chief_only_after_a_fault(installed, code, seen):
    installed("weft", f'printf "%s\\n" "$@"; exit {code}')
    chief = manifests.container("workers.yaml", "Chief")
    done = subprocess.run(chief["command"] + chief["args"], text=True, capture_output=True)
    assert (done.returncode, done.stdout.splitlines()) == (seen, chief["args"])


def test_the_chief_gets_sigterm_and_the_time_to_save(installed, tmp_path):
    saving = f"trap 'sleep 0.2; touch {tmp_path}/saved; exit 1' TERM"
    installed("weft", f"{saving}; echo training; while :; do sleep 0.05; done")
    command = manifests.container("workers.yaml", "Chief")["command"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 143
        assert (tmp_path / "saved").exists()
