"""The program that talks to MLflow. It reads a request as JSON, and prints its answer as JSON.

It runs in a process of its own, which can be stopped whatever the server does, and imports nothing
of Weft.
"""

import contextlib
import json
import os
import sys
from typing import Any

_IDENTITY = "weft.identity"


def answer(uri: str, entry: dict[str, Any] | None) -> str:
    """Logs the entry and returns the URL of its run. Without one, only reads from the server."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    if entry is None:
        client.search_experiments(max_results=1)
        return uri
    experiment = _experiment(client, entry["name"])
    same = f"tags.`{_IDENTITY}` = '{entry['identity']}'"
    earlier = client.search_runs([experiment], same, max_results=1)
    tags = {_IDENTITY: entry["identity"], "mlflow.source.name": "weft"}
    run = (earlier[0] if earlier else client.create_run(experiment, tags=tags)).info
    try:
        _log(client, run, entry)
    except Exception:
        with contextlib.suppress(Exception):
            client.set_terminated(run.run_id, "FAILED")
        raise
    client.set_terminated(run.run_id)
    return f"{uri}/#/experiments/{experiment}/runs/{run.run_id}"


def _experiment(client: Any, name: str) -> str:
    """Returns the id of the experiment, which is created if need be."""
    from mlflow.exceptions import MlflowException

    if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return given
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
    if not (found := client.get_experiment_by_name(name)):
        try:
            return client.create_experiment(name)
        except MlflowException:
            # Another run may have just created it.
            if not (found := client.get_experiment_by_name(name)):
                raise
    return found.experiment_id


def _log(client: Any, run: Any, entry: dict[str, Any]) -> None:
    from mlflow.entities import Metric, Param, RunTag
    from mlflow.utils.time import get_current_time_millis

    # MLflow shows a metric's latest value, and stores a point with the same time only once.
    now = get_current_time_millis()
    metrics = [Metric(name, value, now, 0) for name, value in entry["metrics"].items()]
    metrics += [
        Metric(name, value, run.start_time, step)
        for name, points in entry["curves"].items()
        for step, value in points
    ]
    parameters = [Param(*item) for item in entry["parameters"].items()]
    tags = [RunTag(*item) for item in entry["tags"].items()]
    client.log_batch(run.run_id, metrics, parameters, tags, synchronous=True)
    for name, text in entry["artifacts"].items():
        client.log_text(run.run_id, text, name)


if __name__ == "__main__":
    try:
        with contextlib.redirect_stdout(sys.stderr):
            reply = {"url": answer(**json.load(sys.stdin))}
    except Exception as error:
        reply = {"failure": str(error) or type(error).__name__}
    print(json.dumps(reply))
