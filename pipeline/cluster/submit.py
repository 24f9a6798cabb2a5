"""Sends a definition to a Kubeflow Pipelines server, to run once or on a schedule."""

import contextlib
import io
import json
import os
import textwrap
import warnings
from dataclasses import dataclass

import kfp
import kfp_server_api
import urllib3

from schemas.errors import RunError
from trainer import private_api

TOKEN_VARIABLE = "WEFT_KUBEFLOW_TOKEN"
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Server:
    host: str
    namespace: str | None
    service_account: str | None

    def submit(self, definition: str, name: str, experiment: str, cron: str | None) -> str:
        """Submits the definition, and returns the URL of the run's or the schedule's page."""
        try:
            # The client prints links of its own.
            with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                page = self._send(definition, name, experiment, cron)
        except kfp_server_api.ApiException as error:
            raise RunError(f"{self.host} refused: {_reason(error)}") from None
        except (urllib3.exceptions.HTTPError, TimeoutError) as error:
            cause = textwrap.shorten(str(getattr(error, "reason", error)).rpartition(": ")[2], 200)
            raise RunError(f"{self.host} does not answer ({cause}). Check --host.") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise RunError(
                f"{self.host} does not answer as Kubeflow Pipelines 2 does. Check --host, and set "
                f"{TOKEN_VARIABLE} if it shows a login page."
            ) from error
        return f"{self.host.rstrip('/')}/#/{page}"

    def _send(self, definition: str, name: str, experiment: str, cron: str | None) -> str:
        client = _Client(self.host, existing_token=os.environ.get(TOKEN_VARIABLE))
        folder = client.create_experiment(experiment, namespace=self.namespace).experiment_id
        if not folder:
            raise ValueError("the experiment has no id")
        common = {"pipeline_package_path": definition, "service_account": self.service_account}
        if cron is None:
            return f"runs/details/{client.run_pipeline(folder, name, **common).run_id}"
        # Two concurrent runs would be compared with the same version, and one push would be lost.
        schedule = client.create_recurring_run(
            folder, name, cron_expression=cron, max_concurrency=1, no_catchup=True, **common
        )
        return f"recurringrun/details/{schedule.recurring_run_id}"


class _Client(kfp.Client):
    def get_kfp_healthz(self, sleep_duration: int = 0) -> kfp_server_api.V2beta1GetHealthzResponse:
        """Checks health once. The stock method retries a refusal, and prints five tracebacks."""
        return private_api.kubeflow_health(self, _TIMEOUT_SECONDS)


def _reason(error: kfp_server_api.ApiException) -> str:
    said = error.reason
    with contextlib.suppress(ValueError, TypeError, KeyError):
        said = json.loads(error.body)["message"]
    advice = {
        401: f" Set {TOKEN_VARIABLE} to a bearer token.",
        403: f" Check --namespace and {TOKEN_VARIABLE}.",
        404: " Check --host; a full Kubeflow has the API under /pipeline.",
    }
    shown = textwrap.shorten(str(said), 400).rstrip(".")
    return f"{error.status} {shown}.{advice.get(error.status, '')}"
