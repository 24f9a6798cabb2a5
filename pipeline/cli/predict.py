"""`weft predict`, which answers each row of a file."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from pipeline.cli.arguments import BeamFlags, DataPath, Encoding, Engine, FileSettings, ModelPath
from pipeline.cli.models import find_model
from pipeline.cli.output import absolute, away_from_user_code, check_paths, with_progress
from pipeline.local import logs
from pipeline.local.terminal import Paths
from pipeline.scaffold.file_options import advising_options, file_settings
from schemas.errors import InputError, Problem, counted
from trainer.io import storage

if TYPE_CHECKING:
    from components.readers.table import Table


def predict(
    model: ModelPath,
    file: DataPath,
    flags: BeamFlags = None,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Instead of stdout. .csv, .tsv, .xlsx and .parquet keep the input's columns.",
        ),
    ] = None,
    encoding: Encoding = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Name the N likeliest labels of each row.")
    ] = None,
    overrides: FileSettings = None,
    engine: Engine = "tensorflow",
) -> None:
    """Answer each row of a file, as JSON Lines or a table. With Beam flags, it runs on Beam."""
    check_paths(file, output, flags or [])
    if flags and not output:
        raise InputError(Problem(f"with Beam flags ({flags[0]}), give --output too."))
    model, file, given, paths = absolute(model), absolute(file), file_settings(overrides), Paths()
    target = output and absolute(output)
    with (
        advising_options(),
        logs.redirected(os.devnull) as (stdout, stderr),
        contextlib.ExitStack() as stack,
    ):
        from components.base.exports import engine_folder, load_export
        from components.inference import answer_tables, bulk, predictions
        from components.readers.survey import Survey
        from components.writers import table as writers

        def warn(warnings: Sequence[str]) -> None:
            for warning in warnings:
                print(f"Warning: {paths.short(warning)}", file=stderr, flush=True)

        folder, manifest = find_model(model, stderr)
        folder = engine_folder(folder, engine)
        named = answer_tables.checked_top(manifest, top)
        tables = predictions.open_inputs(
            file, manifest, manifest.layout.in_encoding(encoding), given
        )
        if not target:
            survey = Survey()
            answers = predictions.answers(load_export(folder), bulk.numbered_rows(tables, survey))
            _print(answer_tables.with_top(answers, manifest, named) if top else answers, stdout)
            warn(bulk.warnings_of(tables, survey))
            return
        found = bulk.overview(tables)
        warn(found.warnings)
        writers.check_fits(target, found.rows)
        if flags:
            print(f"Answering {counted(found.rows, 'row')} on Beam.", file=stderr, flush=True)
            answers = stack.enter_context(_on_beam(tables, folder, target, flags))
        else:
            answers = predictions.answers(load_export(folder), bulk.numbered_rows(tables))
        answers = stack.enter_context(
            contextlib.closing(with_progress(answers, found.rows, stderr))
        )
        if writers.is_table(target):
            table = answer_tables.AnswerTable(manifest, tables, found.columns, named)
            count = writers.write_rows(target, table.rows(answers), table.columns)
        else:
            rows = answer_tables.with_top(answers, manifest, named) if top else answers
            count = writers.write_rows(target, rows)
    print(f"Wrote {counted(count, 'answer')} to {output}.", file=sys.stderr)


def _print(answers: Iterable[dict[str, Any]], stdout: TextIO) -> None:
    from components.writers import json_lines

    try:
        stdout.flush()
        # With a stream of its own, a failure to write comes here, and not again on closing stdout.
        with open(os.dup(stdout.fileno()), "wb") as out:
            json_lines.write(out, (), answers, "")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}.", "stdout")) from None


@contextlib.contextmanager
def _on_beam(
    tables: Sequence["Table"], folder: str, output: str, flags: Sequence[str]
) -> Iterator[Iterator[dict[str, Any]]]:
    """Answers all rows on Beam, into files beside `output`, and yields the answers in order."""
    from components.inference import bulk, predictions
    from components.writers.staging import scratch_beside

    def stored(paths: Iterable[str]) -> Iterator[dict[str, Any]]:
        for path in paths:
            with storage.open_file(path) as part:
                yield from map(json.loads, part)

    with scratch_beside(output) as scratch:
        with away_from_user_code():
            work = functools.partial(predictions.write_part, folder=folder)
            parts = bulk.map_parts(tables, work, scratch, flags)
        yield stored(parts)
