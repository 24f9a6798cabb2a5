"""`weft drift`, which compares traffic with what a version was trained on."""

import json
import sys
from typing import Annotated, Any

import typer
from rich.console import Console

from pipeline.cli.arguments import Encoding, Engine, FileSettings, ModelPath
from pipeline.cli.models import input_opener
from pipeline.cli.output import absolute, check_paths
from pipeline.local.terminal import Exit, Paths, console
from pipeline.scaffold.file_options import advising_options


def drift(
    model: ModelPath,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE_OR_DIR", help="The record of weft serve, or any file of inputs."
        ),
    ],
    output: Annotated[str, typer.Option(metavar="PATH", help="The page to write.")] = "drift.html",
    since: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only a record's newest rows, as in 24h or 7d."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Compare with these rows, not with the training data."),
    ] = None,
    engine: Engine = "tensorflow",
    encoding: Encoding = None,
    overrides: FileSettings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Compare traffic or a file with what the model was trained on. Exits with 3 on drift."""
    from pipeline.labelling import drift as drifting

    for path in filter(None, (file, reference)):
        check_paths(path, output, [])
    with advising_options():
        rows = input_opener(model, file, encoding, overrides)
        ordinary = input_opener(model, reference, encoding, overrides) if reference else None
        result, _ = drifting.drift(
            absolute(model), rows, file, absolute(output), ordinary, since, engine
        )
    if as_json:
        print(json.dumps(result))
    else:
        print_drift(result, console(sys.stdout))
    raise typer.Exit(Exit.REFUSED if result["drifted"] else Exit.DONE)


def print_drift(result: dict[str, Any], out: Console) -> None:
    """Prints the verdict, and a line for each aspect."""
    paths, width = Paths(), max(len(own["name"]) for own in result["aspects"])
    count = f"{result['sampled']:,}" + f" of {result['rows']:,}" * (
        result["sampled"] < result["rows"]
    )
    out.print(
        f"{'Drift' if result['drifted'] else 'No drift found'}: {count} rows against version "
        f"{result['version']}, by {result['reference']}.",
        style="red" if result["drifted"] else "green",
    )
    for own in result["aspects"]:
        out.print(f"{'✗' if own['drifted'] else '✓'} {own['name']:{width}}  {own['summary']}")
    for warning in result["warnings"]:
        out.print(paths.short(warning), style="yellow")
    if result["page"]:
        out.print(f"The plots are in {paths.short(result['page'])}.")
