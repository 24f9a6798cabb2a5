"""`weft run`, which trains, evaluates and pushes a model."""

import json
from typing import Annotated

import typer

from pipeline.cli.arguments import Overrides, SpecPath, WorkdirOption
from pipeline.local.terminal import Exit


def run(
    spec: SpecPath,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    no_push: Annotated[
        bool, typer.Option("--no-push", help="Judge and report, and leave the push to `promote`.")
    ] = False,
) -> None:
    """Train, evaluate, and push the model if it passes the gate."""
    from pipeline.local.run import run_in_role
    from schemas.spec.file import SpecFile

    file = SpecFile(spec, overrides or ())
    if no_push:
        file.set("push.enabled", False)
    outcome = run_in_role(file, workdir)
    if outcome is None:
        return
    if as_json:
        print(json.dumps(outcome.as_json()))
    if not outcome.verdict.blessed:
        raise typer.Exit(Exit.REFUSED)
