"""`weft compare`, which judges two runs or versions on the same rows."""

import json
import sys
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.cli.arguments import Overrides, WorkdirOption
from pipeline.local.terminal import console
from schemas.errors import InputError, Problem, counted, quote

_FLIPS_SHOWN = 10


def compare(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="[SPEC] A B",
            help="Each of A and B is a run's number, a version such as v2, or a model's folder.",
        ),
    ],
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result, with every flipped row, as JSON.")
    ] = False,
) -> None:
    """Judge two runs or versions on the spec's eval rows, and show the rows that flipped."""
    from pipeline.experiments import comparison
    from pipeline.experiments.project import Project, find_spec

    if len(names) not in (2, 3):
        raise InputError(Problem("name two models, as in `weft compare 1 2` or `v1 v2`."))
    *spec, first, second = names
    project = Project.of(find_spec(spec[0] if spec else None, overrides or ()), workdir)
    result = comparison.compare(project, first, second)
    if as_json:
        print(json.dumps(result))
    else:
        print_comparison(result, console(sys.stdout))


def print_comparison(result: dict[str, Any], out: Console) -> None:
    """Prints the metrics, the verdict on the main one, and some of the flipped rows."""
    first, second = result["first"]["name"], result["second"]["name"]
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(f"On {counted(result['rows'], 'eval ' + result['unit'])}")
    for title in (first, second, "change", "95% of change"):
        table.add_column(Text(title), justify="right", overflow="fold")
    for name, item in result["metrics"].items():
        value, low, high = (_number(item["change"][key], "+") for key in ("value", "low", "high"))
        interval = "" if item["change"]["low"] is None else f"{low} to {high}"
        table.add_row(f"  {name}", _number(item["first"]), _number(item["second"]), value, interval)
    out.print()
    out.print(table)
    out.print()
    main, item = next(iter(result["metrics"].items()))
    out.print(_verdict(main, item, first, second), style="bold")
    for note in result["notes"]:
        out.print(note, style="yellow")
    for key, winner in (("fixed", second), ("broken", first)):
        if flips := result[key]:
            extent = f", of which the {_FLIPS_SHOWN} that moved most" * (len(flips) > _FLIPS_SHOWN)
            out.print(f"\nOnly {winner} is right on {counted(len(flips), result['unit'])}{extent}:")
            for flip in flips[:_FLIPS_SHOWN]:
                inputs = " ".join(map(quote, flip["inputs"].values()))
                wrong = quote(flip["first" if key == "fixed" else "second"])
                out.print(f"  {inputs} is {quote(flip['expected'])}, not {wrong}")


def _verdict(metric: str, item: dict[str, Any], first: str, second: str) -> str:
    low, high = item["change"]["low"], item["change"]["high"]
    if low is None or high is None or low <= 0 <= high:
        return f"These rows do not show that either has the better {metric}."
    winner = second if (low > 0) == (item["better"] == "higher") else first
    return f"The {metric} of {winner} is significantly better."


def _number(value: float | None, sign: str = "") -> str:
    return "undefined" if value is None else f"{value:{sign}.4f}"
