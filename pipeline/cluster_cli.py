"""`weft compile` and `weft submit`, and the command that a cluster's pods run."""

import contextlib
import enum
import importlib
import importlib.util
import json
import logging
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from pipeline import logs, terminal
from pipeline.arguments import Overrides, SpecPath
from schemas.errors import InputError, Problem, quote

_CRON_FIELD = r"[\w*?,/-]+"


class Target(str, enum.Enum):
    kubeflow = "kubeflow"
    vertex = "vertex"


def compile_spec(
    spec: SpecPath,
    target: Annotated[Target, typer.Option(case_sensitive=False, help="What is to run it.")],
    output: Annotated[
        str | None, typer.Option(metavar="FILE", help="By default SPEC's name and the target's.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Write the pipeline definition for a cluster. No data is read."""
    suffixes = (".json", ".yaml", ".yml") if target is Target.vertex else (".yaml", ".yml")
    output = output or f"{os.path.splitext(spec)[0]}.{target.value}{suffixes[0]}"
    if not output.endswith(suffixes):
        raise InputError(Problem(f"give a name that ends in {' or '.join(suffixes[:2])}.", output))
    if os.path.exists(output) and os.path.exists(spec) and os.path.samefile(spec, output):
        raise InputError(Problem("is the spec itself. Give --output another name.", output))
    with _compiled(spec, overrides, target, os.path.splitext(output)[1]) as (_, definition):
        try:
            os.makedirs(os.path.dirname(os.path.abspath(output)), exist_ok=True)
            shutil.copyfile(definition, output)
        except OSError as error:
            raise InputError(Problem(f"cannot be written: {error.strerror}.", output)) from None
    sequel = f"Upload it, or: weft submit {shlex.quote(spec)} --host URL"
    if target is Target.vertex:
        sequel = "Create a pipeline run from it in Vertex AI."
    print(f"Wrote {output}. {sequel}", file=sys.stderr)


def submit(
    spec: SpecPath,
    host: Annotated[str, typer.Option(metavar="URL", help="The Kubeflow Pipelines server.")],
    schedule: Annotated[
        str | None, typer.Option(metavar="CRON", help='Repeats the run, as in "0 3 * * 1".')
    ] = None,
    experiment: Annotated[str | None, typer.Option(help="By default the spec's name.")] = None,
    namespace: Annotated[str | None, typer.Option(help="On a server with several users.")] = None,
    service_account: Annotated[str | None, typer.Option(help="That of the steps' pods.")] = None,
    overrides: Overrides = None,
) -> None:
    """Run a spec on Kubeflow, once or on a schedule. WEFT_KUBEFLOW_TOKEN may hold a token."""
    if not re.match(r"https?://[^/\s]+", host):
        message = f"write a URL, such as http://localhost:8080. Got {quote(host)}."
        raise InputError(Problem(message, "--host"))
    cron = None if schedule is None else _with_seconds(schedule)
    with _compiled(spec, overrides, Target.kubeflow, ".yaml") as (name, definition):
        from pipeline.cluster.submit import Server

        server = Server(host, namespace, service_account)
        page = server.submit(definition, name, experiment or name, cron)
    print(f"{'Scheduled' if cron else 'Started'} {name}. Follow it at:", file=sys.stderr)
    print(page)


def step(executor_input: str) -> None:
    """Run one step of a compiled definition. Kubeflow's launcher calls this."""
    from pipeline.cluster.order import Order
    from trainer import progress

    given: dict[str, Any] = json.loads(executor_input)
    try:
        order = Order.model_validate_json(given["inputs"]["parameterValues"]["order"])
    except ValueError as error:
        message = f"this image cannot run the definition. Compile it with the image's Weft. {error}"
        raise InputError(Problem(message)) from None
    from pipeline.cluster.step import run_step
    from pipeline.live import LiveRun

    progress.logger.setLevel(logging.INFO)
    progress.logger.propagate = False
    with tempfile.TemporaryDirectory() as scratch, LiveRun(terminal.console(sys.stderr)) as live:
        live.started(order.step)
        record = run_step(order, given, scratch)
    if record:
        for warning in record.warnings:
            print(f"Warning: {warning}")
        for check in record.verdict.checks:
            print(f"Gate: {'passed' if check.passed else 'FAILED'}, {check.reason}")
        print(
            f"In service: {record.push.version}" if record.push.version else "Nothing was pushed."
        )


@contextlib.contextmanager
def _compiled(
    path: str, overrides: list[str] | None, target: Target, suffix: str
) -> Iterator[tuple[str, str]]:
    """Gives the spec's name, and a temporary file with its definition."""
    from pipeline.cluster import checks
    from schemas.spec_file import SpecFile

    file = SpecFile(path, overrides or ())
    spec = checks.check(file, target.value)
    if not importlib.util.find_spec("kfp"):
        raise InputError(
            Problem("Weft's `kubeflow` extra is missing: make install EXTRAS=kubeflow")
        )
    with tempfile.TemporaryDirectory() as folder:
        definition = os.path.join(folder, f"pipeline{suffix}")
        try:
            with logs.diverted(os.devnull):
                compiler = importlib.import_module(f"pipeline.cluster.{target.value}")
                compiler.compile_spec(spec, definition)
        except InputError as error:
            raise InputError(*map(file.locate, error.problems)) from None
        if note := checks.own_task_note(spec):
            print(note, file=sys.stderr)
        yield spec.name, definition


def _with_seconds(schedule: str) -> str:
    """Kubeflow's cron has a sixth field in front, and would read five as starting with seconds."""
    fields = schedule.split()
    if re.fullmatch(r"@(hourly|daily|weekly|monthly|yearly)", schedule):
        return schedule
    if len(fields) != 5 or not all(re.fullmatch(_CRON_FIELD, field) for field in fields):
        message = 'write minute, hour, day, month and weekday, as in "0 3 * * 1", or @daily.'
        raise InputError(Problem(f"{message} Got {quote(schedule)}.", "--schedule"))
    return " ".join(["0", *fields])
