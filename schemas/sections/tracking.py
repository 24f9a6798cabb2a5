"""The type of `runtime.mlflow`."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, ValidationInfo

from schemas.sections.base import resolve


def _server_url(given: str, info: ValidationInfo) -> str:
    # No message repeats the value, which may hold a password.
    url = urlsplit(resolve(given.strip(), info))
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(
            "should be the URL of a server, such as http://localhost:5000. For a local database "
            "or folder, start one with `mlflow server`."
        )
    if "@" in url.netloc or url.query:
        raise ValueError(
            "is stored with each run, so it may hold no credentials or query. Set "
            "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        )
    if url.fragment.strip("/"):
        raise ValueError(
            "is a page of MLflow. Remove the part from # on. MLFLOW_EXPERIMENT_NAME chooses an "
            "experiment."
        )
    return url._replace(fragment="").geturl().rstrip("/")


TrackingServer = Annotated[str, AfterValidator(_server_url)]
