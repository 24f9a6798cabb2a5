"""`weft doctor`, which describes and checks this machine, and what a spec needs to reach."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from pipeline.cli.arguments import Overrides, WorkdirOption
from pipeline.local.terminal import Exit
from schemas.errors import InputError, Problem


def doctor(
    spec: Annotated[
        str | None,
        typer.Argument(metavar="[SPEC]", help="A spec whose data, hub and push target to try."),
    ] = None,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Print what a bug report needs, and check the installation, the devices and a spec's paths."""
    from pipeline.doctor.checkup import examine
    from pipeline.doctor.findings import as_text
    from schemas.spec.file import SpecFile

    if not spec and (overrides or workdir):
        raise InputError(Problem("--set and --workdir apply to a spec. Name one."))
    findings = examine((lambda: SpecFile(spec, overrides or ())) if spec else None, workdir)
    print(json.dumps(list(map(asdict, findings))) if as_json else as_text(findings))
    if any(own.status == "fault" for own in findings):
        raise typer.Exit(Exit.FAULT)
