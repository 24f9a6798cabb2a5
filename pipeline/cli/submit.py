"""`weft submit`, which runs a spec on Kubeflow."""

import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.arguments import Overrides, SpecPath
from pipeline.cli.compile import Target, compiled
from schemas.errors import InputError, Problem, quote

if TYPE_CHECKING:
    from schemas.spec.file import SpecFile

_CRON_FIELD = r"[\w*?,/-]+"


def submit(
    spec: SpecPath,
    host: Annotated[str, typer.Option(metavar="URL", help="The Kubeflow Pipelines server.")],
    schedule: Annotated[
        str | None, typer.Option(metavar="CRON", help='Repeats the run, as in "0 3 * * 1".')
    ] = None,
    experiment: Annotated[str | None, typer.Option(help="By default the spec's name.")] = None,
    namespace: Annotated[str | None, typer.Option(help="On a server with several users.")] = None,
    service_account: Annotated[str | None, typer.Option(help="For the steps' pods.")] = None,
    overrides: Overrides = None,
) -> None:
    """Run a spec on Kubeflow, once or on a schedule. WEFT_KUBEFLOW_TOKEN may hold a token."""
    from schemas.spec.file import SpecFile

    file = SpecFile(spec, overrides or ())
    name, page = submit_spec(file, host, schedule, experiment, namespace, service_account)
    print(f"{'Scheduled' if schedule else 'Started'} {name}. Follow it at:", file=sys.stderr)
    print(page)


def submit_spec(
    file: "SpecFile",
    host: str,
    schedule: str | None,
    experiment: str | None,
    namespace: str | None,
    service_account: str | None,
) -> tuple[str, str]:
    """Compiles and submits the spec. Returns its name, and the URL of the run's page."""
    if not re.match(r"https?://[^/\s]+", host):
        message = f"write a URL, such as http://localhost:8080. Got {quote(host)}."
        raise InputError(Problem(message, "--host"))
    cron = None if schedule is None else _with_seconds(schedule)
    with compiled(file, Target.kubeflow, ".yaml") as (name, definition):
        from pipeline.cluster.submit import Server

        server = Server(host, namespace, service_account)
        return name, server.submit(definition, name, experiment or name, cron)


def _with_seconds(schedule: str) -> str:
    """Adds a field for seconds, since Kubeflow reads the first field of a cron line as that."""
    fields = schedule.split()
    if re.fullmatch(r"@(hourly|daily|weekly|monthly|yearly)", schedule):
        return schedule
    if len(fields) != 5 or not all(re.fullmatch(_CRON_FIELD, field) for field in fields):
        message = 'write minute, hour, day, month and weekday, as in "0 3 * * 1", or @daily.'
        raise InputError(Problem(f"{message} Got {quote(schedule)}.", "--schedule"))
    return " ".join(["0", *fields])
