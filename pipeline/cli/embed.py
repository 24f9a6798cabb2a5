"""`weft embed`, which writes the vectors of a corpus."""

import collections
import functools
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from pipeline.cli.arguments import BeamFlags, DataPath, Encoding, Engine, FileSettings
from pipeline.cli.models import find_model
from pipeline.cli.output import absolute, check_paths, staged_output
from pipeline.local import logs
from pipeline.local.terminal import Paths
from pipeline.scaffold.file_options import advising_options, file_settings
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, counted
from schemas.sections.data import FileLayout
from schemas.sections.model import is_hub_name
from trainer.io import folders, storage

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".txt", ".npy", ".npz", ".arrow")


def embed(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A pushed `retrieve` model, a hub name or a model's folder."
        ),
    ],
    file: DataPath,
    output: Annotated[
        str, typer.Option(metavar="PATH", help="A .parquet file, or a new folder for several.")
    ],
    flags: BeamFlags = None,
    queries: Annotated[bool, typer.Option("--queries", help="The texts are queries.")] = False,
    encoding: Encoding = None,
    overrides: FileSettings = None,
    engine: Engine = "tensorflow",
    whole: Annotated[
        bool, typer.Option("--whole", help="Go on beyond a pushed model's task.max_windows.")
    ] = False,
    prefix: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For a hub model: put before each text.")
    ] = None,
) -> None:
    """Write the vectors of a corpus to Parquet, with Beam."""
    is_file, role = output.lower().endswith(".parquet"), "query" if queries else "document"
    from components.writers.table import suffix

    if not is_file and suffix(output.rstrip("/")) in _OTHER_FORMATS:
        message = "vectors are written as Parquet. Name a .parquet file, or a new folder."
        raise InputError(Problem(message, output))
    given = file_settings(overrides)
    if is_file or not folders.is_folder(output):
        check_paths(file, output if is_file else output.rstrip("/"), flags or [])
    is_taken = storage.exists(output) and not folders.is_folder(output)
    if not is_file and (is_taken or folders.children(output)):
        raise InputError(Problem("exists already. Name a new folder, or a .parquet file.", output))
    model, file = model if _is_on_the_hub(model) else absolute(model), absolute(file)
    with advising_options(), logs.redirected(os.devnull) as (_, stderr):
        from components.inference import bulk, embedding

        folder, manifest = (model, None) if _is_published(model) else find_model(model, stderr)
        layout = (manifest.layout if manifest else FileLayout()).in_encoding(encoding)
        tables = embedding.open_corpus(file, folder, manifest, layout, role, given)
        work, warnings = _work(folder, manifest, role, engine, whole, prefix)
        warnings += bulk.overview(tables).warnings
        with staged_output(output) as (scratch, staged):
            parts = bulk.map_parts(tables, work, scratch, flags or [], f"{role}_id")
            if not parts:
                raise InputError(Problem("has no rows. Add some.", file))
            if is_file:
                embedding.merge(parts, staged)
            for path in () if is_file else parts:
                folders.make(staged)
                folders.rename(path, os.path.join(staged, f"{os.path.basename(path)}.parquet"))
    counts = sum(parts.values(), collections.Counter[str]())
    vectors, texts = counted(counts["vectors"], "vector"), counted(counts["texts"], role)
    print(f"Wrote {vectors} of {texts} to {Paths().short(output)}.", file=sys.stderr)
    for warning in warnings:
        print(f"Warning: {Paths().short(warning)}", file=sys.stderr)
    if counts["cut"]:
        cut = f"{counts['cut']:,} of them go on beyond the model's last window."
        print(f"{cut} To embed all of each, give --whole.", file=sys.stderr)


def _is_on_the_hub(model: str) -> bool:
    """A mistyped path into a folder that exists is no hub name."""
    return "/" in model and is_hub_name(model) and not os.path.exists(model.partition("/")[0])


def _is_published(model: str) -> bool:
    configs = (os.path.join(model, name) for name in ("config.json", "bert_config.json"))
    return _is_on_the_hub(model) or any(map(storage.exists, configs))


def _work(
    folder: str,
    manifest: ExportManifest | None,
    role: str,
    engine: str,
    is_whole: bool,
    prefix: str | None,
) -> tuple[Callable[[Any], collections.Counter[str]], list[str]]:
    """Returns the function that writes one part's vectors, and warnings about the model."""
    from components.base.exports import engine_folder
    from components.inference import embedding

    if manifest and prefix is not None:
        raise InputError(Problem("a pushed model adds the prefixes of its training.", "--prefix"))
    served = engine_folder(folder, engine)
    if manifest and (role == "query" or not (is_whole or manifest.index)):
        return functools.partial(embedding.write_vectors, folder=served, role=role), []
    if served != folder:
        raise InputError(
            Problem("runs only a pushed ONNX model, and not with --whole.", "--engine")
        )
    from components.inference import whole_documents
    from components.search.index.source import RetrieverSource

    if manifest:
        source, warnings = RetrieverSource.of_export(folder), list[str]()
    else:
        source, warnings = whole_documents.published(folder, role, prefix)
    return functools.partial(whole_documents.write_vectors, source=source, role=role), warnings
