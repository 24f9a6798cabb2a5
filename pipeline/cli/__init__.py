"""The `weft` command, with one file for each subcommand.

Each subcommand imports what it needs only when it runs, so that `--help` answers at once.
"""

import importlib.metadata
import sys
from typing import Annotated

import typer

from pipeline import variables
from pipeline.cli import checkpoint
from pipeline.cli.arguments import TAKES_BEAM_FLAGS
from pipeline.cli.audit import audit
from pipeline.cli.check import check
from pipeline.cli.clean import clean
from pipeline.cli.compare import compare
from pipeline.cli.compile import compile_spec
from pipeline.cli.drift import drift
from pipeline.cli.embed import embed
from pipeline.cli.explain import explain
from pipeline.cli.init import init
from pipeline.cli.predict import predict
from pipeline.cli.promote import promote
from pipeline.cli.rollback import rollback
from pipeline.cli.run import run
from pipeline.cli.runs import runs
from pipeline.cli.search import search
from pipeline.cli.serve import serve
from pipeline.cli.step import step
from pipeline.cli.submit import submit
from pipeline.cli.suggest import suggest
from pipeline.cli.versions import versions
from pipeline.local.terminal import reporting_errors
from trainer.environment import set_defaults

app = typer.Typer(
    help="One YAML file takes raw text to a trained, gated, served model.",
    epilog="Exit codes: 0 done, 1 failed, 2 bad spec or data, 3 refused by the gate or drift.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(checkpoint.app, name="checkpoint")
app.command()(init)
app.command()(check)
app.command()(audit)
app.command()(run)
app.command()(runs)
app.command()(compare)
app.command()(promote)
app.command(context_settings=TAKES_BEAM_FLAGS)(predict)
app.command(context_settings=TAKES_BEAM_FLAGS)(embed)
app.command()(search)
app.command()(explain)
app.command()(suggest)
app.command()(serve)
app.command()(drift)
app.command()(versions)
app.command()(rollback)
app.command()(clean)
app.command("compile")(compile_spec)
app.command()(submit)
app.command(hidden=True)(step)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"weft {importlib.metadata.version('weft-pipelines')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declares the options that come before a command's name."""


def main() -> None:
    """Runs the `weft` command."""
    set_defaults()
    variables.allow_restart()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with reporting_errors():
        app(prog_name="weft")
