"""Logs a stored run to a real MLflow server, and to servers that fail in several ways."""

import contextlib
import http.server
import json
import math
import shutil
import socket
import threading

import pytest
import yaml

from components.evaluation.report.run_record import RunRecord
from components.evaluation.report.tracking import tracker
from pipeline.scaffold import preflight
from schemas.artifacts.manifests import Check, Verdict
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import mlflow_server, toy

PAGE = "<p>crème 東京</p>"
OUTPUTS = ("examples", "profile", "records", "model_run", "evaluation", "pushed_model")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with mlflow_server.running(tmp_path_factory.mktemp("mlflow")) as server:
        yield server


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(toy.ROOT / "tests/stored/version-4.tar.xz", folder)
    return folder


@pytest.fixture
def record(stored):
    return RunRecord({name: str(stored / name) for name in OUTPUTS})


def spec_of(folder, *overrides):
    spec, problems = SpecFile(str(folder / "spec.yaml"), overrides).validate()
    assert not problems
    return spec


def test_a_run_arrives_whole(server, stored, record):
    examples = [{"text": f"東京 {'long ' * 20}{n}", "label": "food"} for n in range(100)]
    spec = spec_of(
        stored,
        "name=whole",
        "train.seed=7",
        f"gate={json.dumps([{'examples': examples}])}",
        "runtime.beam_options=[--token=hunter2]",
    )
    record.evaluation.metrics |= {"ndcg@10": 0.25, "undefined": math.nan}
    tracking = tracker.log_run(server.url, spec, record, PAGE)

    [run] = server.runs("whole")
    assert tracking.url == f"{server.url}/#/experiments/{run['experiment_id']}/runs/{run['run_id']}"
    assert (run["status"], tracking.warnings) == ("FINISHED", [])
    assert run["metrics"]["accuracy"] == record.evaluation.metrics["accuracy"]
    assert (run["metrics"]["ndcg_at_10"], run["metrics"]["gate/blessed"]) == (0.25, 1)
    assert "undefined" not in run["metrics"]
    assert (run["params"]["task.type"], run["params"]["train.seed"]) == ("classify", "7")
    assert (run["tags"]["weft.verdict"], run["tags"]["weft.version"]) == ("passed", "1")
    assert server.artifact(run, "report.html") == PAGE
    # MLflow cuts a long parameter short, so the spec is also an artifact.
    written = server.artifact(run, "spec.yaml")
    assert yaml.safe_load(written)["gate"][0]["examples"] == examples
    assert "hunter2" not in written + json.dumps(run)


def test_a_repeat_or_a_promotion_updates_its_run_and_another_training_does_not(
    server, stored, record
):
    def log(*overrides):
        return tracker.log_run(server.url, spec_of(stored, "name=same", *overrides), record, PAGE)

    version, record.push.version = record.push.version, None
    first = log("push.enabled=false")
    assert "weft.version" not in server.runs("same")[0]["tags"]
    record.push.version = version
    assert log().url == first.url

    record.training.seconds += 1
    record.push.version = None
    record.verdict = Verdict.of([Check(passed=False, reason="accuracy is too low")])
    log()
    promoted, refused = server.runs("same")
    assert promoted["tags"]["weft.version"] == "1"
    assert (refused["tags"]["weft.verdict"], refused["metrics"]["gate/blessed"]) == ("refused", 0)
    assert refused["tags"]["weft.failed_checks"] == "accuracy is too low"
    query = f"run_id={promoted['run_id']}&metric_key=curves/training_loss&max_results=1000"
    points = server.api(f"metrics/get-history?{query}")["metrics"]
    curve = record.training.curves["training loss"]
    assert [(own["step"], own["value"]) for own in points] == curve


def test_a_deleted_experiment_is_named(server, stored, record, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "gone")
    server.api("experiments/delete", server.api("experiments/create", {"name": "gone"}))
    [warning] = tracker.log_run(server.url, spec_of(stored), record, PAGE).warnings
    assert "deleted" in warning


@contextlib.contextmanager
def answering(status):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def silent():
    with socket.create_server(("127.0.0.1", 0)) as listening, pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracker, "SECONDS", 2)
        yield f"http://127.0.0.1:{listening.getsockname()[1]}"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (lambda: contextlib.nullcontext(mlflow_server.unused_url()), "Connection refused"),
        (lambda: answering(401), "Set MLFLOW_TRACKING_TOKEN"),
        (silent, "did not answer within 2 seconds"),
    ],
)
def test_a_failing_server_gives_a_warning(stored, record, monkeypatch, broken, cause):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with broken() as url:
        tracking = tracker.log_run(url, spec_of(stored), record, PAGE)
    assert tracking.url is None
    assert url in tracking.warnings[0]
    assert cause in tracking.warnings[0]


def test_a_token_that_is_no_valid_header_is_not_repeated(stored, record, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2\n")  # as `echo` writes it to a Secret
    with answering(401) as url:
        [warning] = tracker.log_run(url, spec_of(stored), record, PAGE).warnings
    assert "hunter2" not in warning
    assert "line break" in warning


@pytest.mark.parametrize(
    "typed", ["http://a:5000", "HTTP://a:5000/", " http://a:5000/#/", "${TRACKING_URL}"]
)
def test_a_url_is_taken_as_typed(stored, monkeypatch, typed):
    monkeypatch.setenv("TRACKING_URL", "http://a:5000")
    assert spec_of(stored, f"runtime.mlflow='{typed}'").runtime.mlflow == "http://a:5000"


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("sqlite:///mlflow.db", "mlflow server"),
        ("./mlruns", "mlflow server"),
        ("localhost:5000", "http://localhost:5000"),
        ("https://me:hunter2@a", "MLFLOW_TRACKING_PASSWORD"),
        ("http://a/#/experiments/3", "MLFLOW_EXPERIMENT_NAME"),
    ],
)
def test_what_is_no_plain_url_is_refused(stored, typed, remedy):
    _, [problem] = SpecFile(str(stored / "spec.yaml"), [f"runtime.mlflow='{typed}'"]).validate()
    assert remedy in str(problem)
    assert "hunter2" not in str(problem)


def test_a_missing_client_is_refused_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "is_installed", lambda: False)
    spec = toy.project(tmp_path, runtime={"mlflow": "http://127.0.0.1:1"})
    with pytest.raises(InputError, match=r"toy.yaml:\d+: runtime.mlflow: .*EXTRAS=mlflow"):
        preflight.check(SpecFile(str(spec)))
