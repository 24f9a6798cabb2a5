"""`weft predict` and `weft embed`, which take a file through an export."""

import collections
import contextlib
import functools
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from pipeline import logs
from pipeline.terminal import Paths
from schemas.errors import InputError, Problem, counted, quote
from schemas.section import is_uri
from trainer import storage

TAKES_BEAM_FLAGS = {"ignore_unknown_options": True}
ModelPath = Annotated[
    str, typer.Argument(metavar="MODEL", help="A version's folder, or the folder above it.")
]
DataPath = Annotated[
    str,
    typer.Argument(metavar="FILE", help="A CSV, TSV, JSON Lines, Parquet or text file, or a glob."),
]
BeamFlags = Annotated[
    list[str] | None,
    typer.Argument(metavar="[BEAM FLAGS]", help="Such as --direct_num_workers=4 or --runner=NAME."),
]
Encoding = Annotated[str | None, typer.Option(help="By default that of the training files.")]


def predict(
    model: ModelPath,
    file: DataPath,
    flags: BeamFlags = None,
    output: Annotated[str | None, typer.Option(metavar="PATH", help="Instead of stdout.")] = None,
    encoding: Encoding = None,
) -> None:
    """Answer each row of a file, as JSON Lines. With Beam flags, it runs on Beam."""
    _check(file, output, flags or [])
    if flags and not output:
        raise InputError(Problem(f"with Beam flags ({flags[0]}), give --output too."))
    model, file = _absolute(model), _absolute(file)
    with logs.diverted(os.devnull) as (stdout, _):
        from components import bulk, predictions

        folder, manifest = predictions.find_export(model)
        tables = predictions.open_inputs(file, manifest, manifest.layout.in_encoding(encoding))
        rows = enumerate((row for table in tables for row in bulk.usable_rows(table)), 1)
        if not output:
            stdout.flush()
            predictions.write_answers(folder, rows, stdout.buffer)
            return
        with _staging(output) as (scratch, whole), storage.create_file(whole) as out:
            if flags:
                work = functools.partial(predictions.write_part, folder=folder)
                counts = bulk.map_parts(tables, work, scratch, flags)
                for path in counts:
                    with storage.open_file(path) as part:
                        shutil.copyfileobj(part, out)
            count = sum(counts.values()) if flags else predictions.write_answers(folder, rows, out)
    print(f"Wrote {counted(count, 'answer')} to {output}.", file=sys.stderr)


def embed(
    model: ModelPath,
    file: DataPath,
    output: Annotated[
        str, typer.Option(metavar="PATH", help="A .parquet file, or a new folder for several.")
    ],
    flags: BeamFlags = None,
    queries: Annotated[bool, typer.Option("--queries", help="The texts are queries.")] = False,
    encoding: Encoding = None,
) -> None:
    """Write the vectors of a corpus to Parquet, with Beam."""
    is_file, role = output.lower().endswith(".parquet"), "query" if queries else "document"
    if is_file or not os.path.isdir(output):
        _check(file, output, flags or [])
    if not is_file and os.path.exists(output) and (os.path.isfile(output) or os.listdir(output)):
        raise InputError(Problem("exists already. Name a new folder, or a .parquet file.", output))
    model, file = _absolute(model), _absolute(file)
    with logs.diverted(os.devnull):
        import tensorflow as tf

        from components import bulk, embedding, predictions

        folder, manifest = predictions.find_export(model)
        layout = manifest.layout.in_encoding(encoding)
        tables = embedding.open_corpus(file, folder, manifest, layout, role)
        with _staging(output) as (scratch, whole):
            work = functools.partial(embedding.write_vectors, folder=folder, role=role)
            parts = bulk.map_parts(tables, work, scratch, flags or [])
            if not parts:
                raise InputError(Problem("has no rows. Add some.", file))
            if is_file:
                embedding.merge(parts, whole)
            for path in () if is_file else parts:
                tf.io.gfile.makedirs(whole)
                tf.io.gfile.rename(path, os.path.join(whole, f"{os.path.basename(path)}.parquet"))
    counts = sum(parts.values(), collections.Counter[str]())
    vectors, texts = counted(counts["vectors"], "vector"), counted(counts["texts"], role)
    print(f"Wrote {vectors} of {texts} to {Paths().short(output)}.", file=sys.stderr)
    if counts["cut"]:
        print(f"{counts['cut']:,} of them go on beyond the model's last window.", file=sys.stderr)


def _check(data: str, output: str | None, flags: Sequence[str]) -> None:
    for flag in flags:
        if not flag.startswith("--"):
            remedy = "Put a glob in quotes, and write a Beam flag as --name=value."
            raise InputError(Problem(f"{quote(flag)} is one argument too many. {remedy}"))
    if output and os.path.isdir(output):
        raise InputError(Problem("is a folder. Give --output a file's name.", output))
    inputs = storage.match(data) if output and os.path.exists(output) else ()
    if any(not is_uri(path) and os.path.samefile(path, str(output)) for path in inputs):
        raise InputError(Problem("is an input file too. Choose another --output.", output))


def _absolute(path: str) -> str:
    return path if is_uri(path) else os.path.abspath(path)


@contextlib.contextmanager
def _staging(output: str) -> Iterator[tuple[str, str]]:
    """Gives a scratch folder, and a path in it that becomes `output` if all goes well.

    So a failure leaves an earlier output as it was.
    """
    import tensorflow as tf

    target, before = _absolute(output).rstrip("/"), os.getcwd()
    scratch = f"{target}.{uuid.uuid4().hex[:8]}.partial"
    whole = os.path.join(scratch, "whole")
    # Beam's workers import from the current folder, where a `pipeline.py` may be the user's.
    with tempfile.TemporaryDirectory() as empty:
        try:
            os.chdir(empty)
            tf.io.gfile.makedirs(scratch)
            yield scratch, whole
            tf.io.gfile.rename(whole, target, overwrite=True)
        except (
            OSError,
            tf.errors.PermissionDeniedError,
            tf.errors.FailedPreconditionError,
        ) as error:
            reason = getattr(error, "strerror", None) or str(error).rpartition("; ")[2]
            raise InputError(Problem(f"cannot be written: {reason}.", output)) from None
        finally:
            os.chdir(before)
            with contextlib.suppress(tf.errors.OpError):
                tf.io.gfile.rmtree(scratch)
