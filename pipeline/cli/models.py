"""Finds the model that a command names, and opens files as its inputs."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

from pipeline.cli.output import absolute
from pipeline.local import logs
from pipeline.local.terminal import Paths
from pipeline.scaffold.file_options import file_settings
from schemas.artifacts.traffic import recorded_files

if TYPE_CHECKING:
    from components.readers.table import Table
    from schemas.artifacts.manifests import ExportManifest


def find_model(model: str, stderr: TextIO) -> tuple[str, "ExportManifest"]:
    """Returns a model's folder and manifest. It warns if a damaged version is passed over."""
    from components.versions.store import find_export

    def show(message: str) -> None:
        print(f"Warning: {Paths().short(message)}", file=stderr, flush=True)

    with logs.warnings_to(show):
        return find_export(model)


def input_opener(
    model: str, file: str, encoding: str | None, overrides: list[str] | None = None
) -> Callable[["ExportManifest"], list["Table"]]:
    """Returns what opens a file, a folder or a server's record as the inputs of a model."""
    given, path, base = file_settings(overrides), absolute(file), absolute(model).rstrip("/")

    def open_tables(manifest: "ExportManifest") -> list["Table"]:
        from components.inference.predictions import open_inputs
        from components.versions.layout import is_version
        from schemas.sections.data import FileLayout

        name = os.path.basename(os.path.dirname(base) if is_version(base) else base)
        if (record := recorded_files(path, name)) == path:
            return open_inputs(path, manifest, manifest.layout.in_encoding(encoding), given)
        # A record is laid out in one way, however the training files were.
        return open_inputs(record, manifest, FileLayout(encoding="utf-8"), given)

    return open_tables
