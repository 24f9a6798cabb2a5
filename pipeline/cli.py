"""The `weft` command. Each command imports what it needs, so that `--help` answers at once."""

import json
import shlex
import sys
from typing import Annotated

import typer

from pipeline import bulk_cli, checkpoints, cluster_cli, versions_cli
from pipeline.arguments import Overrides, SpecPath, WorkdirOption
from pipeline.clean import clean
from pipeline.explain import explain
from pipeline.serve import serve
from pipeline.terminal import Exit, reporting_errors
from trainer.environment import set_defaults

app = typer.Typer(
    help="One YAML file takes raw text to a trained, gated, served model.",
    epilog="Exit codes: 0 done, 1 fault, 2 bad spec or data, 3 refused by the gate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(checkpoints.app, name="checkpoint")


@app.command()
def init(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A table (CSV, Excel, JSON Lines, Parquet), text or BEIR folder."
        ),
    ],
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default what the data look like.")
    ] = None,
    corpus: Annotated[
        str | None, typer.Option(metavar="TABLE", help="The documents, if FILE holds judgments.")
    ] = None,
    queries: Annotated[str | None, typer.Option(metavar="TABLE", help="Their queries.")] = None,
    output: Annotated[str | None, typer.Option(metavar="SPEC", help="The spec to write.")] = None,
    encoding: Annotated[str, typer.Option(help="The data file's encoding.")] = "utf-8",
    force: Annotated[bool, typer.Option("--force", help="Replace existing files.")] = False,
) -> None:
    """Look at a data file, and write a spec and the entry file for the tfx command."""
    from pipeline.init import init

    collection = {key: path for key, path in [("corpus", corpus), ("queries", queries)] if path}
    written = init(file, output, encoding, force, task, collection)
    print(
        f"Wrote {written.spec}, for the task {written.draft.task}. It reads {written.draft.reads}."
    )
    print(f"Wrote {written.entry}, for the tfx command.")
    print(f"Next: weft run {shlex.quote(written.spec)}")


@app.command()
def check(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and the head of its data, and print the spec with all its defaults."""
    from pipeline import preflight
    from schemas.spec_file import SpecFile

    print(preflight.check(SpecFile(spec, overrides or ())).resolved(), end="")
    print(f"{spec} is sound. Next: weft run {shlex.quote(spec)}", file=sys.stderr)


@app.command()
def run(
    spec: SpecPath,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Train, evaluate, and push the model if it passes the gate."""
    from pipeline.run import run_in_role
    from schemas.spec_file import SpecFile

    outcome = run_in_role(SpecFile(spec, overrides or ()), workdir)
    if outcome is None:
        return
    if as_json:
        print(json.dumps(outcome.as_json()))
    if not outcome.verdict.blessed:
        raise typer.Exit(Exit.REFUSED)


app.command(context_settings=bulk_cli.TAKES_BEAM_FLAGS)(bulk_cli.predict)
app.command(context_settings=bulk_cli.TAKES_BEAM_FLAGS)(bulk_cli.embed)
app.command()(explain)
app.command()(serve)
app.command()(versions_cli.versions)
app.command()(versions_cli.rollback)
app.command()(clean)
app.command("compile")(cluster_cli.compile_spec)
app.command()(cluster_cli.submit)
app.command(hidden=True)(cluster_cli.step)


def main() -> None:
    set_defaults()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with reporting_errors():
        app(prog_name="weft")
