"""Starts a real MLflow server on loopback, and reads it through its REST API."""

import contextlib
import json
import urllib.request

import psutil

from tests import servers, toy

PROGRAM = toy.ROOT / ".tools/mlflow/bin/mlflow"
_OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def unused_url():
    return f"http://127.0.0.1:{servers.free_port()}"


class Server(servers.Server):
    def __init__(self, folder):
        program, port = servers.program(str(PROGRAM)), servers.free_port()
        line = [program, "server", "--workers=1", f"--port={port}"]
        line.append(f"--backend-store-uri=sqlite:///{folder}/mlflow.db")
        line.append(f"--artifacts-destination={folder}/artifacts")
        env = _OFFLINE | {"PATH": str(PROGRAM.parent), "PYTHONPATH": "", "HOME": str(folder)}
        super().__init__(line, port, folder / "log", **env)

    def kill(self):
        # The command only starts the process that serves.
        if self._process and self._process.poll() is None:
            for child in psutil.Process(self._process.pid).children(recursive=True):
                child.kill()
        super().kill()

    def get(self, path, body=None):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(
            self.url + path, body and json.dumps(body).encode(), headers
        )
        with urllib.request.urlopen(request, timeout=60) as reply:
            return reply.read().decode()

    def api(self, path, body=None):
        return json.loads(self.get(f"/api/2.0/mlflow/{path}", body))

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.get("/health") == "OK"

    def runs(self, experiment):
        """Returns the runs, the earliest first, with their metrics, params and tags as dicts."""
        found = self.api(f"experiments/get-by-name?experiment_name={experiment}")["experiment"]
        runs = self.api("runs/search", {"experiment_ids": [found["experiment_id"]]}).get("runs", [])
        return [
            run["info"]
            | {kind: {own["key"]: own["value"] for own in all} for kind, all in run["data"].items()}
            for run in reversed(runs)
        ]

    def artifact(self, run, name):
        return self.get(f"/get-artifact?run_id={run['run_id']}&path={name}")


@contextlib.contextmanager
def running(folder):
    server = Server(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()
