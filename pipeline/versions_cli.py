"""`weft versions` and `weft rollback`."""

import json
import math
import os
import sys
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from pipeline import logs
from pipeline.terminal import console
from schemas.errors import InputError, Problem

Base = Annotated[str, typer.Argument(metavar="DIR", help="The folder that was pushed to.")]


def versions(
    base: Base,
    as_json: Annotated[bool, typer.Option("--json", help="Print each manifest too.")] = False,
) -> None:
    """List the pushed versions."""
    with logs.diverted(os.devnull):
        from components import versions

        folders = versions.folders(base)
        if not folders:
            raise InputError(Problem("holds no version. Name the folder that was pushed to.", base))
        current = versions.in_service(base)
        listed = [
            {
                "version": number,
                "in_service": folder == current,
                "is_whole": versions.is_export(folder),
                "release": (release := versions.read_release(folder))
                and release.model_dump(mode="json", exclude={"profile"}),
            }
            for number, folder in folders.items()
        ]
    if as_json:
        print(json.dumps(listed))
        return
    table = Table("version", "pushed (UTC)", "eval", "", box=None, pad_edge=False)
    for item in listed:
        table.add_row(*map(Text, _cells(item)), style="green" if item["in_service"] else "")
    console(sys.stdout).print(table)


def _cells(item: dict[str, Any]) -> list[str]:
    release, notes = item["release"], ["in service"] * item["in_service"]
    if not release:
        notes += ["no manifest" if item["is_whole"] else "no saved_model.pb, so never served"]
        return [str(item["version"]), "", "", "; ".join(notes)]
    if release["restores"]:
        notes += [f"rollback to {release['restores']}"]
    elif release["baseline"]:
        notes += [f"judged against {release['baseline']}"]
    metric, value = next(iter(release["metrics"].items()))
    measured = f"{metric} {math.nan if value is None else value:.4f}"
    when = release["pushed_at"][:16].replace("T", " ")
    return [str(item["version"]), when, measured, "; ".join(notes)]


def rollback(
    base: Base,
    version: Annotated[
        int | None, typer.Argument(help="By default the one before that in service.")
    ] = None,
    to: Annotated[int | None, typer.Option(metavar="N", help="The same as VERSION.")] = None,
) -> None:
    """Put an earlier version back into service, under a new number. Nothing is deleted."""
    if None not in (version, to) and version != to:
        raise InputError(Problem(f"both {version} and --to {to} were given. Keep one."))
    with logs.diverted(os.devnull):
        from components.publishing import roll_back

        folder, number = roll_back(base, to if version is None else version)
    print(f"{folder} is in service, with the model of version {number}.")
