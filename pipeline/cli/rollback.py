"""`weft rollback`, which puts an earlier version back into service."""

import os
import sys
from typing import Annotated

import typer

from pipeline.cli.arguments import VersionsPath
from pipeline.local import logs
from schemas.errors import InputError, Problem


def rollback(
    base: VersionsPath,
    version: Annotated[
        int | None, typer.Argument(help="By default, the previous sound version.")
    ] = None,
    to: Annotated[int | None, typer.Option(metavar="N", help="The same as VERSION.")] = None,
) -> None:
    """Put an earlier version back into service, under a new number. Nothing is deleted."""
    if None not in (version, to) and version != to:
        raise InputError(Problem(f"both {version} and --to {to} were given. Keep one."))
    warnings: list[str] = []
    with logs.redirected(os.devnull), logs.warnings_to(warnings.append):
        from components.versions.publishing import roll_back

        folder, number = roll_back(base, to if version is None else version)
    print(f"{folder} is in service, with the model of version {number}.")
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
