"""`weft versions`, which lists the pushed versions."""

import json
import math
import os
import sys
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from pipeline.cli.arguments import VersionsPath
from pipeline.local import logs
from pipeline.local.terminal import console
from schemas.errors import InputError, Problem


def versions(
    base: VersionsPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print each manifest too.")] = False,
) -> None:
    """List the pushed versions."""
    with logs.redirected(os.devnull):
        from components.versions import store

        folders = store.folders(base)
        if not folders:
            raise InputError(Problem("holds no version. Name the folder that was pushed to.", base))
        current = store.in_service(base)
        listed = [
            {
                "version": number,
                "in_service": folder == current,
                "is_whole": store.is_export(folder),
                "release": (release := store.read_release(folder))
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
