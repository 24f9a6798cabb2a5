"""Sends a run to MLflow within a time limit, and turns any failure into a warning."""

import importlib.util
import json
import logging
import os
import re
import subprocess
import sys
import textwrap
from typing import Any

from components.evaluation.report.run_record import RunRecord
from components.evaluation.report.tracking import upload
from components.evaluation.report.tracking.entry import describe
from schemas.artifacts.results import Tracking
from schemas.errors import RunError
from schemas.spec.root import Spec

SECONDS = 90
"""The longest that a run waits for the server."""
NOT_INSTALLED = (
    "needs MLflow's client. Install the extra `mlflow`, as with `make install EXTRAS=mlflow`."
)
_DEFAULTS = {
    # MLflow's own settings would try a server that is down for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    # Nothing but the server in the spec is contacted.
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def is_installed() -> bool:
    return importlib.util.find_spec("mlflow") is not None


def log_run(uri: str, spec: Spec, record: RunRecord, report: str) -> Tracking:
    """Logs a finished run to the server at `uri`. It never raises, since the model is pushed."""
    try:
        return Tracking(url=request(uri, describe(spec, record, report)))
    except Exception as error:
        logging.exception("The run was not logged to MLflow.")
        return Tracking(warnings=[f"the run was not logged to MLflow, as {uri} {error}"])


def request(uri: str, entry: dict[str, Any] | None = None) -> str:
    """Logs an entry and returns its URL. Without an entry, only checks that the server answers.

    Raises:
        RunError: With the end of a sentence about the server.
    """
    if not is_installed():
        raise RunError(NOT_INSTALLED)
    try:
        done = subprocess.run(
            [sys.executable, upload.__file__],
            input=json.dumps({"uri": uri, "entry": entry}),
            env=_DEFAULTS | dict(os.environ),
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"did not answer within {SECONDS} seconds.") from None
    reply = json.loads(done.stdout or "{}")
    if "url" not in reply:
        raise RunError(_cause(reply.get("failure", f"exit code {done.returncode}")))
    return reply["url"]


def _cause(failure: str) -> str:
    if "header value" in failure:  # The client goes on to quote the token.
        return "was not asked: MLFLOW_TRACKING_TOKEN has a line break in it. Remove that."
    if found := re.search(r"\[Errno -?\d+\] ([\w ]+)|(timed out)", failure):
        return f"cannot be reached: {found[1] or found[2]}."
    if re.search(r"\b40[13] != 200|UNAUTHENTICATED|PERMISSION_DENIED", failure):
        return (
            "refused access. Set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD."
        )
    return f"gave an error: {textwrap.shorten(failure, 300)}"
