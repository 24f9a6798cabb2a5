"""Finds the model that a command names."""

from typing import TYPE_CHECKING, TextIO

from pipeline.local import logs
from pipeline.local.terminal import Paths

if TYPE_CHECKING:
    from schemas.artifacts.manifests import ExportManifest


def find_model(model: str, stderr: TextIO) -> tuple[str, "ExportManifest"]:
    """Returns a model's folder and manifest. It warns if a damaged version is passed over."""
    from components.versions.store import find_export

    def show(message: str) -> None:
        print(f"Warning: {Paths().short(message)}", file=stderr, flush=True)

    with logs.warnings_to(show):
        return find_export(model)
