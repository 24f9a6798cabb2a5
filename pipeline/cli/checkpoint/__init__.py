"""`weft checkpoint`. Each command imports what it needs, so that `--help` answers at once."""

import typer

from pipeline.cli.checkpoint import convert, inspect

app = typer.Typer(
    help="Look into checkpoints, compare them and convert them.", no_args_is_help=True
)
app.command("list")(inspect.list_variables)
app.command()(inspect.show)
app.command()(inspect.layers)
app.command()(inspect.diff)
app.command()(convert.convert)
