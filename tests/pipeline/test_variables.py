"""`runtime.env` and `runtime.secrets` on this machine. The definitions' tests cover clusters."""

import json
import os

import pytest

import weft
from pipeline import variables
from pipeline.experiments.project import Project
from pipeline.local import run_cache
from pipeline.local.workdir import Workdir
from pipeline.scaffold import preflight
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy
from tests.weft.test_process import worker

VALUE = "s3cr3t-Value"
HUB = {"HUB_TOKEN": {"name": "hub", "key": "token"}}


@pytest.fixture(autouse=True)
def _no_variable_outlives_its_test():
    yield
    variables.adopt(SpecFile.from_values({}))


@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        ({"env": {"AWS_SECRET_ACCESS_KEY": VALUE}}, "AWS_SECRET_ACCESS_KEY: looks like a cred"),
        ({"env": {"hf_token": VALUE}}, "hf_token: looks like a credential"),
        ({"env": {"PGPASSWORD": VALUE}}, "looks like a credential"),
        ({"env": {"HTTPS_PROXY": f"http://me:{VALUE}@proxy:3128"}}, "looks like a credential"),
        ({"env": {"GCP": f"-----BEGIN PRIVATE KEY-----\n{VALUE}"}}, "looks like a credential"),
        ({"env": {"A": f"$({VALUE})"}}, "passed on as it is"),
        ({"env": {"A": "${HOME}"}}, "passed on as it is"),
        ({"env": {"A": "{{workflow.name}}"}}, "passed on as it is"),
        ({"env": {"A": [VALUE]}}, "A: should be one text or number"),
        ({"env": [f"A={VALUE}"]}, "should map the names"),
        ({"env": {f"A={VALUE}": None}}, "should map the names"),
        ({"secrets": {"HF_TOKEN": VALUE}}, "HF_TOKEN: should say where Kubernetes keeps"),
        ({"secrets": {"HF_TOKEN": {"value": VALUE}}}, "Never write the value itself"),
        ({"secrets": {"HF_TOKEN": {"name": VALUE, "key": "a"}}}, "Never write the value itself"),
        ({"secrets": [VALUE]}, "should map the names"),
        ({"env": {"HUB_TOKEN": "1"}, "secrets": HUB}, "HUB_TOKEN is in runtime.env too"),
        ({"secrets": HUB}, "HUB_TOKEN: is not set here"),
    ],
)
def test_a_refusal_names_the_line_and_never_the_value(tmp_path, runtime, message):
    with pytest.raises(InputError, match=rf"toy\.yaml:\d+: runtime\..*{message}") as refusal:
        preflight.check(SpecFile(str(toy.project(tmp_path, runtime=runtime))))
    assert VALUE not in str(refusal.value)


def test_settings_that_only_resemble_credentials_pass():
    env = {
        "GOOGLE_APPLICATION_CREDENTIALS": "/keys/account.json",
        "AWS_WEB_IDENTITY_TOKEN_FILE": "/var/run/token",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": 1,
        "TOKENIZERS_PARALLELISM": False,
        "IMAGE": "weft:1@sha256:0a",
        "CUDA_VISIBLE_DEVICES": "",
    }
    expected = env | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "TOKENIZERS_PARALLELISM": "false"}
    assert SpecFile.from_values({"runtime": {"env": env | {"UNSET": None}}}).variables == expected


def test_a_secret_with_the_line_break_of_echo_is_refused(tmp_path, monkeypatch):
    project = Project.of(SpecFile(str(toy.project(tmp_path, runtime={"secrets": HUB}))), None)
    monkeypatch.setenv("HUB_TOKEN", f"{VALUE}\n")
    with pytest.raises(InputError, match="HUB_TOKEN: ends in a line break"):
        project.require_secrets()
    monkeypatch.setenv("HUB_TOKEN", "a key\nof several lines\n")
    project.require_secrets()


def test_they_are_shown_by_check_and_are_part_of_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", VALUE)
    monkeypatch.setenv("COLOUR", "the shell's")
    path, work = str(toy.project(tmp_path)), Workdir(str(tmp_path))
    given = ["runtime.env.COLOUR=red", f"runtime.secrets={json.dumps(HUB)}"]
    checked = preflight.check(SpecFile(path, given))
    assert os.environ["COLOUR"] == "red"
    assert "COLOUR: red" in checked.resolved()
    assert "name: hub" in checked.resolved()
    assert VALUE not in checked.resolved()
    plain = preflight.check(SpecFile(path, [*given, "runtime.env=", "runtime.secrets="])).spec
    assert os.environ["COLOUR"] == "the shell's"
    assert run_cache.cache_key(checked.spec, work) == run_cache.cache_key(plain, work)


def test_the_command_starts_again_with_them(tmp_path):
    # Python replaces this LC_CTYPE as it starts, which must not cause a restart without end.
    toy.project(tmp_path, runtime={"env": {"LD_DEBUG": "libs", "LC_CTYPE": "C"}})
    done = toy.command("weft", "check", "toy.yaml", cwd=tmp_path, LC_ALL="")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("name: toy") == 1
    # Only the dynamic loader reads LD_DEBUG, before any Python runs.
    assert "find library=libc.so" in done.stderr


def test_the_api_s_worker_is_started_with_them_and_kept_while_they_stay(tmp_path):
    spec = toy.project(tmp_path, runtime={"env": {"COLOUR": "red"}})
    try:
        weft.check(spec)
        first = worker()
        assert first.environ()["COLOUR"] == "red"
        weft.check(spec)
        assert worker() == first
        weft.check(spec, set={"runtime.env": None})
        assert "COLOUR" not in worker().environ()
        assert "COLOUR" not in os.environ
    finally:
        weft.shutdown()


@pytest.mark.slow
def test_a_run_stores_neither_and_a_change_of_them_repeats_no_step(tmp_path):
    toy.project(tmp_path, runtime={"env": {"COLOUR": "vermilion"}, "secrets": HUB})

    def run(*arguments):
        done = toy.command("weft", *arguments, cwd=tmp_path, HUB_TOKEN=VALUE)
        assert done.returncode == 0, done.stderr
        assert VALUE not in done.stdout + done.stderr
        return done.stderr

    run("run", "toy.yaml", "--json")
    assert "Nothing has changed" in run("run", "toy.yaml", "--set=runtime.env.COLOUR=blue")
    stored = [path for name in (".weft", "serving") for path in (tmp_path / name).rglob("*")]
    contents = b"".join(path.read_bytes() for path in stored if path.is_file())
    assert VALUE.encode() not in contents
    assert b"vermilion" not in contents
    refused = toy.command("weft", "promote", "toy.yaml", cwd=tmp_path)
    assert (refused.returncode, "HUB_TOKEN: is not set" in refused.stderr) == (2, True)
