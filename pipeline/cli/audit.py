"""`weft audit`, which finds the labels that are likely to be wrong."""

import json
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.console import Console

from pipeline.cli.arguments import OptionalSpec, Overrides, WorkdirOption
from pipeline.local.terminal import Paths, console
from schemas.errors import counted, quote

_SHOWN = 10
_NOT_TEXTS = ("id", "file", "line", "label", "suggested_label", "score", "split", "note")


def audit(
    spec: OptionalSpec = None,
    output: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A sheet of all rows, the likeliest wrong first."),
    ] = None,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all findings as JSON.")] = False,
) -> None:
    """Rank the labelled rows by how likely the label is wrong, and list other flaws of the data."""
    from pipeline.experiments.project import Project, find_spec
    from pipeline.labelling import audit as auditing

    result = auditing.audit(Project.of(find_spec(spec, overrides or ()), workdir), output)
    if as_json:
        print(json.dumps(result))
    else:
        print_audit(result, output, console(sys.stdout))


def print_audit(result: dict[str, Any], output: str | None, out: Console) -> None:
    """Prints the first few of each kind of finding."""

    def section(title: str, lines: Sequence[str]) -> None:
        more = f", of which the first {_SHOWN}" * (len(lines) > _SHOWN)
        out.print(f"\n{title}: {len(lines):,}{more}", style="bold")
        for line in lines[:_SHOWN]:
            out.print(f"  {line}")

    rows = result["rows"]
    section(
        f"Rows, among {len(rows):,}, whose label the other rows speak against",
        [
            f"{row['score']:.2f}  {_place(row)}  {_texts(row)} is {quote(row['label'])}, but looks "
            f"like {quote(row['suggested_label'])}"
            for row in rows
            if row["score"] > 0.5
        ],
    )
    section("Equal texts with different labels", list(map(_conflict, result["conflicts"])))
    section(
        "Near-duplicates across splits",
        [
            " and ".join(f"{row['split']} {_place(row)} {_texts(row)}" for row in pair)
            for pair in result["near_duplicates"]
        ],
    )
    section(
        "Labels that look like typos",
        [
            f"{quote(own['label'])} ({counted(own['rows'], 'row')}) of {quote(own['meant'])} "
            f"({own['meant_rows']:,})"
            for own in result["typos"]
        ],
    )
    section(
        "Pairs of labels that cannot be told apart",
        [
            f"{' and '.join(map(quote, own['labels']))} (AUC {own['auc']:.2f}; guessing has 0.5)"
            for own in result["confusable"]
        ],
    )
    out.print()
    for warning in result["warnings"]:
        out.print(Paths().short(warning), style="yellow")
    if output:
        out.print(f"Wrote {counted(len(rows), 'row')} to {Paths().short(output)}, the worst first.")
    else:
        out.print("For a sheet of all rows, add --output suspects.csv.")


def _conflict(group: list[dict[str, Any]]) -> str:
    firsts = {row["label"]: row for row in reversed(group)}
    labels = (f"{quote(label)} at {_place(row)}" for label, row in sorted(firsts.items()))
    return f"{_texts(group[0])} is {' and '.join(labels)}"


def _place(row: dict[str, Any]) -> str:
    return f"{os.path.basename(row['file'])}:{row['line']}"


def _texts(row: dict[str, Any]) -> str:
    return " ".join(quote(text) for name, text in row.items() if name not in _NOT_TEXTS)
