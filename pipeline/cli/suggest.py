"""`weft suggest`, which picks the rows to label next."""

import json
import sys
from typing import Annotated, Any

import typer
from rich.console import Console

from pipeline.cli.arguments import DataPath, Encoding, FileSettings, ModelPath
from pipeline.cli.models import input_opener
from pipeline.cli.output import absolute, check_paths
from pipeline.local.terminal import Paths, console
from pipeline.scaffold.file_options import advising_options
from schemas.errors import InputError, Problem, counted, quote


def suggest(
    model: ModelPath,
    file: DataPath,
    count: Annotated[int, typer.Option(help="How many rows to pick.")] = 100,
    output: Annotated[
        str | None, typer.Option(metavar="PATH", help="The sheet to fill in, such as next.csv.")
    ] = None,
    encoding: Encoding = None,
    overrides: FileSettings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")] = False,
) -> None:
    """Pick the unlabelled rows that are most worth labelling, as a sheet to fill in."""
    if not output and not as_json:
        raise InputError(Problem("name the sheet to write, as in --output next.csv."))
    with advising_options():
        result = suggest_from_file(model, file, count, output, encoding, overrides)
    if as_json:
        print(json.dumps(result, default=str))
    else:
        print_suggestions(result, output, console(sys.stderr))


def suggest_from_file(
    model: str,
    file: str,
    count: int,
    output: str | None,
    encoding: str | None,
    overrides: list[str] | None = None,
) -> dict[str, Any]:
    """Returns what `weft suggest --json` prints."""
    from pipeline.labelling import suggest as suggesting

    open_pool = input_opener(model, file, encoding, overrides)
    check_paths(file, output, [])
    return suggesting.suggest(absolute(model), open_pool, count, output)


def print_suggestions(result: dict[str, Any], output: str | None, out: Console) -> None:
    """Prints how many rows were picked and left out, and what to do with the sheet."""
    counts, paths = result["counts"], Paths()
    skipped = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n and name != "open")
    out.print(
        f"Picked {len(result['rows']):,} of {counted(counts['open'], 'row')}."
        + f" Left out: {skipped}." * bool(skipped)
    )
    for warning in result["warnings"]:
        out.print(paths.short(warning), style="yellow")
    if output:
        column = quote(result["label_column"])
        out.print(
            f"Fill in the column {column} of {paths.short(output)}, and add it to data.train."
        )
