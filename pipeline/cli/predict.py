"""`weft predict`, which answers each row of a file."""

import functools
import os
import shutil
import sys
from typing import Annotated

import typer

from pipeline.cli.arguments import BeamFlags, DataPath, Encoding, ModelPath
from pipeline.cli.models import find_model
from pipeline.cli.output import absolute, check_paths, staged_output
from pipeline.local import logs
from schemas.errors import InputError, Problem, counted
from trainer.io import storage


def predict(
    model: ModelPath,
    file: DataPath,
    flags: BeamFlags = None,
    output: Annotated[str | None, typer.Option(metavar="PATH", help="Instead of stdout.")] = None,
    encoding: Encoding = None,
) -> None:
    """Answer each row of a file, as JSON Lines. With Beam flags, it runs on Beam."""
    check_paths(file, output, flags or [])
    if flags and not output:
        raise InputError(Problem(f"with Beam flags ({flags[0]}), give --output too."))
    model, file = absolute(model), absolute(file)
    with logs.redirected(os.devnull) as (stdout, stderr):
        from components.inference import bulk, predictions

        folder, manifest = find_model(model, stderr)
        tables = predictions.open_inputs(file, manifest, manifest.layout.in_encoding(encoding))
        rows = enumerate((row for table in tables for row in bulk.usable_rows(table)), 1)
        if not output:
            stdout.flush()
            predictions.write_answers(folder, rows, stdout.buffer)
            return
        with staged_output(output) as (scratch, whole), storage.create_file(whole) as out:
            if flags:
                work = functools.partial(predictions.write_part, folder=folder)
                counts = bulk.map_parts(tables, work, scratch, flags)
                for path in counts:
                    with storage.open_file(path) as part:
                        shutil.copyfileobj(part, out)
            count = sum(counts.values()) if flags else predictions.write_answers(folder, rows, out)
    print(f"Wrote {counted(count, 'answer')} to {output}.", file=sys.stderr)
