"""`weft checkpoint`. Each command imports what it needs, so that `--help` answers at once."""

import typer

from pipeline.checkpoints import converting, looking

app = typer.Typer(
    help="Look into checkpoints, compare them and convert them.", no_args_is_help=True
)
app.command("list")(looking.list_variables)
app.command()(looking.show)
app.command()(looking.layers)
app.command()(looking.diff)
app.command()(converting.convert)
