"""The `weft` command, with one file for each subcommand.

Each subcommand imports what it needs only when it runs, so that `--help` answers at once.
"""

import importlib.metadata
import sys
from collections.abc import Callable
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
from pipeline.cli.doctor import doctor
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
_BY_JOB: dict[str, list[Callable[..., None]]] = {
    "Train a model": [init, check, run],
    "Improve the labels": [audit, suggest],
    "Compare runs": [runs, compare, promote],
    "Use a model": [predict, explain, search, embed],
    "Serve and monitor": [serve, versions, rollback, drift],
    "Run on a cluster": [compile_spec, submit],
    "Inspect and tidy": [doctor, clean],
}
for _job, _commands in _BY_JOB.items():
    for _command in _commands:
        app.command(
            "compile" if _command is compile_spec else None,
            context_settings=TAKES_BEAM_FLAGS if _command in (predict, embed) else None,
            rich_help_panel=_job,
        )(_command)
app.add_typer(checkpoint.app, name="checkpoint", rich_help_panel="Inspect and tidy")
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
