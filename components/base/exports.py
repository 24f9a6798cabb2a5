"""Loads an export once in each process, and imports only the engine that runs it."""

import functools
import os
from typing import TYPE_CHECKING, cast

from schemas.artifacts.onnx import ONNX_FOLDER
from schemas.errors import InputError, Problem, unknown

if TYPE_CHECKING:
    from trainer.io.exported import Exported

TENSORFLOW, ONNX = ENGINES = ("tensorflow", "onnx")


def engine_folder(export: str, engine: str) -> str:
    """Returns the folder from which `load_export` loads an export with that engine.

    Raises:
        InputError: If there is no such engine.
    """
    if engine.lower() not in ENGINES:
        raise InputError(Problem(unknown("engine", engine, ENGINES)))
    return os.path.join(export, ONNX_FOLDER) if engine.lower() == ONNX else export


@functools.lru_cache(maxsize=1)
def load_export(folder: str) -> "Exported":
    """Returns the export in `folder`, or its ONNX model for that folder of its own.

    The last one loaded stays in memory.
    """
    if folder.endswith(ONNX_FOLDER):
        from trainer.onnx_engine.model import OnnxModel

        return cast("Exported", OnnxModel(folder.removesuffix(ONNX_FOLDER).rstrip("/")))
    from trainer.io.exported import Exported

    return Exported(folder)
