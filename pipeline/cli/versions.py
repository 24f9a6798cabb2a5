"""`weft versions`, which lists the pushed versions."""

import json
import os
import sys
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from pipeline.cli.arguments import VersionsPath
from pipeline.cli.figures import eval_cells, print_if_incomparable
from pipeline.local import logs
from pipeline.local.terminal import console


def versions(
    base: VersionsPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print each manifest too.")] = False,
) -> None:
    """List the pushed versions, and say which one is in service."""
    with logs.redirected(os.devnull):
        from components.versions.listing import list_versions

        listed = list_versions(base)
    if as_json:
        print(json.dumps(listed))
        return
    table = Table("version", "pushed (UTC)", "eval", "rows", "", box=None, pad_edge=False)
    for item in listed:
        table.add_row(*map(Text, _cells(item, listed)), style="green" if item["in_service"] else "")
    console(sys.stdout).print(table)
    print_if_incomparable(listed, "weft compare v1 v2")
    _print_damage(base, listed)
    for item in (item for item in listed if item.get("unfinished")):
        print(
            f"The push of version {item['version']} is under way or was interrupted. Running the "
            "same command again finishes it."
        )


def _print_damage(base: str, listed: list[dict[str, Any]]) -> None:
    from components.versions.store import remedy

    served = next((item["version"] for item in listed if item["in_service"]), None)
    for item in (item for item in listed if item["damage"]):
        advice = remedy(base)
        if served is None:
            advice = "Restore its files, or run the spec again"
        elif item["version"] < served:
            advice = "Restore its files before you roll back to it"
        print(f"Version {item['version']} is damaged: {item['damage']}. {advice}.")


def _cells(item: dict[str, Any], listed: list[dict[str, Any]]) -> list[str]:
    release, notes = item["release"], ["in service"] * item["in_service"]
    notes += ["withdrawn"] * item["withdrawn"] + ["damaged"] * bool(item["damage"])
    notes += ["unfinished"] * item.get("unfinished", False)
    if not release:
        if not item["damage"] and not item.get("unfinished"):
            notes += ["no manifest" if item["is_whole"] else "no saved_model.pb, so never served"]
        return [str(item["version"]), "", "", "", "; ".join(notes)]
    if release["restores"]:
        notes += [f"rollback to {release['restores']}"]
    elif release["baseline"]:
        notes += [f"judged against {release['baseline']}"]
    measured = eval_cells(release["metrics"], item, listed)
    when = release["pushed_at"][:16].replace("T", " ")
    return [str(item["version"]), when, *measured, "; ".join(notes)]
