"""`weft runs`, which lists a project's runs."""

import json
import os
import sys
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from pipeline.cli.arguments import OptionalSpec, Overrides, WorkdirOption
from pipeline.cli.figures import eval_cells, print_if_incomparable
from pipeline.local.terminal import Paths, console


def runs(
    spec: OptionalSpec = None,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False,
) -> None:
    """List the finished runs, with the settings in which they differ."""
    from pipeline.experiments.listing import list_runs
    from pipeline.experiments.project import Project, find_spec

    listed = list_runs(Project.of(find_spec(spec, overrides or ()), workdir))
    if as_json:
        print(json.dumps(listed))
        return
    table = Table(box=None, pad_edge=False)
    for title in ("run", "finished (UTC)", "eval", "rows", "outcome"):
        table.add_column(title, no_wrap=True)
    table.add_column("settings that differ", overflow="fold")
    for item in listed:
        when = item["finished_at"][:16].replace("T", " ")
        cells = [str(item["run"]), when, *eval_cells(item["metrics"], item, listed), _outcome(item)]
        settings = [Paths().short(f"{key}: {_shown(own)}") for key, own in item["settings"].items()]
        table.add_row(*map(Text, [*cells, "\n".join(settings)]))
    out = console(sys.stdout)
    if not out.is_terminal:
        out.width = 200
    out.print(table)
    print_if_incomparable(listed, "weft compare 1 2")


def _outcome(item: dict[str, Any]) -> str:
    state = "passed" if item["blessed"] else "refused"
    if item["pushed"]:
        state = f"version {os.path.basename(item['pushed'])}"
    return state + "; cleaned" * item["is_cleaned"]


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    if isinstance(value, dict):
        pairs = (f"{key}: {_shown(own)}" for key, own in value.items() if own not in (None, False))
        return "{" + ", ".join(pairs) + "}"
    if value is None:
        return "unset"
    return value if value and isinstance(value, str) else json.dumps(value)
