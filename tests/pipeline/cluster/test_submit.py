"""`weft submit` against a mock that takes only what Kubeflow's API definition describes."""

import http.server
import json
import socket
import threading
import types

import kfp_server_api as api
import pytest
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2 as protos

from pipeline.cli.submit import submit as submit_command
from schemas.errors import InputError, RunError
from tests.pipeline.cluster.test_definitions import SPEC, VOLUME

ROUTES = {
    "/apis/v2beta1/experiments": (api.V2beta1Experiment, "experiment_id"),
    "/apis/v2beta1/runs": (api.V2beta1Run, "run_id"),
    "/apis/v2beta1/recurringruns": (api.V2beta1RecurringRun, "recurring_run_id"),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer({})

    def do_POST(self):
        model, key = ROUTES[self.path]
        text = self.rfile.read(int(self.headers["Content-Length"]))
        client, body = api.ApiClient(), json.loads(text)
        parsed = client.deserialize(types.SimpleNamespace(data=text), model.__name__)
        assert client.sanitize_for_serialization(parsed).keys() == body.keys()
        if definition := body.get("pipeline_spec"):
            json_format.ParseDict(definition["pipeline_spec"], protos.PipelineSpec())
            json_format.ParseDict(definition["platform_spec"], protos.PlatformSpec())
        self.server.received.append(parsed)
        self.answer({**body, key: f"id{len(self.server.received)}"})

    def answer(self, body):
        is_known = self.headers["Authorization"] == "Bearer secret"
        self.send_response(200 if is_known else 401)
        self.end_headers()
        text = json.dumps(body if is_known else {"message": "no identity"})
        self.wfile.write(self.server.page or text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.page = [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def submit(tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_KUBEFLOW_TOKEN", "secret")
    (tmp_path / "spec.yaml").write_text(SPEC)
    spec = str(tmp_path / "spec.yaml")
    return lambda host, **options: submit_command(spec, host, overrides=[VOLUME], **options)


def test_once(server, submit, capfd):
    submit(server.url, namespace="team", service_account="trainer")
    experiment, run = server.received
    assert (experiment.display_name, experiment.namespace) == ("My_model", "team")
    assert (run.experiment_id, run.service_account) == ("id1", "trainer")
    assert capfd.readouterr().out == f"{server.url}/#/runs/details/id2\n"


def test_on_a_schedule(server, submit):
    submit(server.url, schedule="30 3 * * MON", experiment="weekly")
    experiment, schedule = server.received
    assert experiment.display_name == "weekly"
    assert schedule.trigger.cron_schedule.cron == "0 30 3 * * MON"
    assert (schedule.mode, int(schedule.max_concurrency), schedule.no_catchup) == (
        "ENABLE",
        1,
        True,
    )


def test_what_goes_wrong_is_said_plainly(server, submit, monkeypatch):
    with pytest.raises(InputError, match="--schedule: write minute, hour"):
        submit(server.url, schedule="every monday")
    with pytest.raises(InputError, match="--host: write a URL"):
        submit("")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match=r"does not answer \(.*refused"):
            submit(f"http://127.0.0.1:{closed.getsockname()[1]}")
    monkeypatch.delenv("WEFT_KUBEFLOW_TOKEN")
    with pytest.raises(RunError, match=r"401 no identity\. Set WEFT_KUBEFLOW_TOKEN"):
        submit(server.url)
    monkeypatch.setenv("WEFT_KUBEFLOW_TOKEN", "secret")
    server.page = b"<html>Log in</html>"
    with pytest.raises(RunError, match="login page"):
        submit(server.url)
    assert not any(isinstance(item, api.V2beta1Run) for item in server.received)
