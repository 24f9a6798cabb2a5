"""`weft doctor`, on sound and on broken machines and specs."""

import http.server
import json
import shutil
import threading

import huggingface_hub.constants
import pytest
import typer
from typer.testing import CliRunner

import weft
from pipeline.cli import app
from pipeline.doctor import installation, probe
from pipeline.doctor.findings import guarded
from schemas.sections.runtime import Hardware
from tests import mlflow_server, toy
from trainer.training.distribution import gpus

COMMIT = "a" * 40


@pytest.fixture
def doctor(monkeypatch):
    """Runs the command without TensorFlow, and returns its exit code and findings by name."""
    monkeypatch.setattr(probe, "tensorflow", lambda _: ())

    def run(*words):
        result = CliRunner().invoke(app, ["doctor", "--json", *map(str, words)])
        found = json.loads(result.stdout)
        return result.exit_code, {own["name"]: (own["status"], own["text"]) for own in found}

    return run


def test_a_sound_project_has_no_fault_and_stays_as_it_was(tmp_path):
    toy.project(tmp_path)
    (tmp_path / "pipeline.py").write_text("raise SystemExit('the user has this name too')")
    before = sorted(tmp_path.rglob("*"))
    result = toy.command("weft", "doctor", "toy.yaml", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    passed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("✓")]
    assert {"Libraries", "TensorFlow", "Steps", "data.train", "push.to"} <= set(passed)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.slow
def test_the_python_api_takes_a_dataframe(tmp_path, monkeypatch):
    import pandas

    spec = toy.project(tmp_path)
    found = weft.doctor(spec, set={"data.train": pandas.DataFrame(toy.rows(9))})
    broken = weft.doctor(spec, set={"data.train": "gone.csv"})
    absent = weft.doctor(tmp_path / "absent.yaml")
    weft.shutdown()
    assert (bool(found), bool(broken), bool(absent)) == (True, False, False)
    assert "gone.csv" in str(broken)


def test_all_places_that_cannot_be_reached_are_named(tmp_path, doctor, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    spec = toy.project(
        tmp_path,
        data={"train": "train.csv", "eval": "gone.csv"},
        model={"encoder": "./nothing"},
        push={"to": "vocab.txt/serving"},
        runtime={"mlflow": mlflow_server.unused_url()},
    )
    code, found = doctor(spec)
    faults = {name for name, (status, _) in found.items() if status == "fault"}
    assert (code, faults) == (1, {"data.eval", "model.encoder", "push.to"})
    assert (found["data.train"][0], found["runtime.mlflow"][0]) == ("ok", "warning")


def test_a_store_is_only_listed_if_nothing_is_to_be_pushed(tmp_path, doctor, s3, monkeypatch):
    monkeypatch.delattr("trainer.io.stores.objects.write_if")
    spec = toy.project(tmp_path, push={"to": f"{s3.uri}/toy", "enabled": False})
    assert doctor(spec)[1]["push.to"][0] == "ok"


@pytest.mark.parametrize("text", [None, "name: [", "name: toy\ntask: clasify\ndata: {train: a}"])
def test_a_bad_spec_still_gets_the_rest_of_the_report(tmp_path, doctor, text):
    if text:
        (tmp_path / "bad.yaml").write_text(text)
    code, found = doctor(tmp_path / "bad.yaml")
    assert (code, found["Spec"][0], found["Libraries"][0]) == (1, "fault", "ok")
    assert "bad.yaml" in found["Spec"][1]


def test_the_hub_is_asked_even_if_the_model_is_cached(tmp_path, doctor, monkeypatch):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.startswith("/org/there/") else 404)
            self.end_headers()

    cached = tmp_path / "cache/models--org--cached"
    for path, text in {"refs/main": COMMIT, f"snapshots/{COMMIT}/model.safetensors": ""}.items():
        (cached / path).parent.mkdir(parents=True)
        (cached / path).write_text(text)
    spec = toy.project(tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cached.parent))
        found = [
            doctor(spec, f"--set=model.encoder=org/{name}")[1]["model.encoder"][0]
            for name in ("there", "cached", "unknown")
        ]
        hub.shutdown()
    assert found == ["ok", "warning", "fault"]


def test_no_secret_is_printed(doctor, monkeypatch):
    names = ("HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "WEFT_KUBEFLOW_TOKEN", "TF_VAR_db", "https_proxy")
    for name in names:
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("TF_MIRROR", "https://me:hunter2@host/a")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    _, found = doctor()
    lines = found["Variables"][1].splitlines()
    assert {"CUDA_VISIBLE_DEVICES=3", *(f"{name}=***" for name in names)} <= set(lines)
    assert "hunter2" not in json.dumps(found)


def test_the_specs_variables_apply_and_its_secrets_are_needed(tmp_path, doctor, monkeypatch):
    monkeypatch.setenv("TF_PIN", "hunter2")
    secrets = {name: {"name": "weft", "key": name} for name in ("TF_PIN", "WEFT_UNSET")}
    _, found = doctor(toy.project(tmp_path, runtime={"env": {"TF_A": "b"}, "secrets": secrets}))
    doctor(toy.project(tmp_path))  # It takes the variable away again.
    assert {"TF_A=b", "TF_PIN=***"} <= set(found["Variables"][1].splitlines())
    assert found["Spec"][0] == "fault"
    assert "WEFT_UNSET" in found["Spec"][1]


def test_a_library_of_another_version_is_a_fault(tmp_path, monkeypatch):
    (tmp_path / "pydantic-1.0.dist-info").mkdir()
    (tmp_path / "pydantic-1.0.dist-info/METADATA").write_text("Name: pydantic\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    _, libraries, extras = installation.libraries()
    assert libraries.status == "fault"
    assert "weft-pipelines needs pydantic>=2.10, and 1.0 is installed." in libraries.text
    assert "kubeflow" in extras.text.partition(";")[0]
    assert "tpu" in extras.text.partition(";")[2]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import os, signal; os.kill(os.getpid(), signal.SIGILL)", "AVX"),
        ("raise ImportError('GLIBC_2.39 not found')", "GLIBC_2.39"),
    ],
)
def test_a_tensorflow_that_does_not_start_is_a_finding(tmp_path, monkeypatch, code, said):
    for name in ("tensorflow", "tfx"):
        (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{toy.ROOT}")
    first = guarded("TensorFlow", lambda: probe.tensorflow(Hardware()))[0]
    assert (first.name, first.status) == ("TensorFlow", "fault")
    assert said in first.text


@pytest.mark.parametrize(
    ("device", "statuses"), [("auto", ["fault"]), ("cpu", ["warning"]), ("gpu", ["fault"] * 2)]
)
def test_a_gpu_that_is_not_seen_comes_with_its_reason(monkeypatch, device, statuses):
    unseen = gpus.GpuSurvey(["NVIDIA L4"], [], "12.4", "libcudnn.so.9 is missing.", is_fault=True)
    monkeypatch.setattr(gpus, "survey_gpus", lambda: unseen)
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda _: [])
    found = guarded("Devices", lambda: probe.devices(Hardware(device=device)))
    assert [own.status for own in found] == statuses
    assert all(part in found[0].text for part in ("NVIDIA L4", "12.4", "libcudnn.so.9"))


def test_a_missing_vocabulary_is_a_fault(tmp_path, doctor):
    spec = toy.project(tmp_path)
    (tmp_path / "vocab.txt").unlink()
    assert doctor(spec)[1]["model.encoder.vocabulary"][0] == "fault"


def test_a_full_disk_is_a_warning(tmp_path, doctor, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    code, found = doctor(toy.project(tmp_path))
    assert (code, found["Work folder"][0]) == (0, "warning")


def test_help_puts_every_command_under_a_job():
    commands = typer.main.get_command(app).commands.values()
    assert [own.name for own in commands if not own.rich_help_panel] == ["step"]
