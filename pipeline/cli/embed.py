"""`weft embed`, which writes the vectors of a corpus."""

import collections
import functools
import os
import sys
from typing import Annotated

import typer

from pipeline.cli.arguments import BeamFlags, DataPath, Encoding, Engine, FileSettings, ModelPath
from pipeline.cli.models import find_model
from pipeline.cli.output import absolute, check_paths, staged_output
from pipeline.local import logs
from pipeline.local.terminal import Paths
from pipeline.scaffold.file_options import advising_options, file_settings
from schemas.errors import InputError, Problem, counted
from trainer.io import folders

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".txt", ".npy", ".npz", ".arrow")


def embed(
    model: ModelPath,
    file: DataPath,
    output: Annotated[
        str, typer.Option(metavar="PATH", help="A .parquet file, or a new folder for several.")
    ],
    flags: BeamFlags = None,
    queries: Annotated[bool, typer.Option("--queries", help="The texts are queries.")] = False,
    encoding: Encoding = None,
    overrides: FileSettings = None,
    engine: Engine = "tensorflow",
) -> None:
    """Write the vectors of a corpus to Parquet, with Beam."""
    is_file, role = output.lower().endswith(".parquet"), "query" if queries else "document"
    from components.writers.table import suffix

    if not is_file and suffix(output.rstrip("/")) in _OTHER_FORMATS:
        message = "vectors are written as Parquet. Name a .parquet file, or a new folder."
        raise InputError(Problem(message, output))
    given = file_settings(overrides)
    if is_file or not os.path.isdir(output):
        check_paths(file, output, flags or [])
    if not is_file and os.path.exists(output) and (os.path.isfile(output) or os.listdir(output)):
        raise InputError(Problem("exists already. Name a new folder, or a .parquet file.", output))
    model, file = absolute(model), absolute(file)
    with advising_options(), logs.redirected(os.devnull) as (_, stderr):
        from components.base.exports import engine_folder
        from components.inference import bulk, embedding

        folder, manifest = find_model(model, stderr)
        layout = manifest.layout.in_encoding(encoding)
        tables = embedding.open_corpus(file, folder, manifest, layout, role, given)
        folder = engine_folder(folder, engine)
        warnings = bulk.overview(tables).warnings
        with staged_output(output) as (scratch, whole):
            work = functools.partial(embedding.write_vectors, folder=folder, role=role)
            parts = bulk.map_parts(tables, work, scratch, flags or [], f"{role}_id")
            if not parts:
                raise InputError(Problem("has no rows. Add some.", file))
            if is_file:
                embedding.merge(parts, whole)
            for path in () if is_file else parts:
                folders.make(whole)
                folders.rename(path, os.path.join(whole, f"{os.path.basename(path)}.parquet"))
    counts = sum(parts.values(), collections.Counter[str]())
    vectors, texts = counted(counts["vectors"], "vector"), counted(counts["texts"], role)
    print(f"Wrote {vectors} of {texts} to {Paths().short(output)}.", file=sys.stderr)
    for warning in warnings:
        print(f"Warning: {Paths().short(warning)}", file=sys.stderr)
    if counts["cut"]:
        print(f"{counts['cut']:,} of them go on beyond the model's last window.", file=sys.stderr)
