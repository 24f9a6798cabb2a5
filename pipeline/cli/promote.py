"""`weft promote`, which pushes the model of an earlier run."""

import json
from typing import Annotated

import typer

from pipeline.cli.arguments import OptionalSpec, Overrides, WorkdirOption
from pipeline.local.terminal import Exit


def promote(
    spec: OptionalSpec = None,
    run: Annotated[
        int | None, typer.Argument(metavar="[RUN]", help="The run's number. By default the last.")
    ] = None,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Push an earlier run's model, if it passes the gate against what is in service now."""
    from pipeline.experiments import promotion
    from pipeline.experiments.project import Project, find_spec

    if spec and spec.isdecimal() and run is None:
        run, spec = int(spec), None
    outcome = promotion.promote(Project.of(find_spec(spec, overrides or ()), workdir), run)
    if as_json:
        print(json.dumps(outcome.as_json()))
    if not outcome.verdict.blessed:
        raise typer.Exit(Exit.REFUSED)
