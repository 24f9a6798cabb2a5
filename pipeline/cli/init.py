"""`weft init`, which writes a first spec for a data file."""

import shlex
from typing import Annotated

import typer

from pipeline.cli.arguments import FileSettings
from pipeline.local.terminal import Paths


def init(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A table (CSV, Excel, JSON, Parquet), a text file or a folder."
        ),
    ],
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default inferred from the data.")
    ] = None,
    corpus: Annotated[
        str | None, typer.Option(metavar="TABLE", help="The documents, if FILE holds judgments.")
    ] = None,
    queries: Annotated[str | None, typer.Option(metavar="TABLE", help="Their queries.")] = None,
    output: Annotated[str | None, typer.Option(metavar="SPEC", help="The spec to write.")] = None,
    encoding: Annotated[str, typer.Option(help="The data file's encoding.")] = "utf-8",
    force: Annotated[bool, typer.Option("--force", help="Replace existing files.")] = False,
    text: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of texts.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The column of labels. Repeat it for 0/1 columns."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as csv, tsv, json, fasttext or documents."),
    ] = None,
    overrides: FileSettings = None,
) -> None:
    """Look at a data file, and write a spec and the entry file for the tfx command."""
    from pipeline.scaffold.init import init

    collection = {key: path for key, path in [("corpus", corpus), ("queries", queries)] if path}
    written = init(
        file, output, encoding, force, task, collection, text, label or (), format, overrides or ()
    )
    print(
        f"Wrote {written.spec}, for the task {written.draft.task}. It reads {written.draft.reads}."
    )
    print(f"Wrote {written.entry}, for the tfx command.")
    warnings = [f"Warning: {warning}" for warning in written.warnings]
    for part in (written.preview, "\n".join([*written.draft.notes, *warnings])):
        print(f"\n{Paths().short(part)}\n" if part else "", end="")
    print(f"\nNext: weft run {shlex.quote(written.spec)}")
