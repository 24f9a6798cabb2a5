"""Builds a `SpecFile` from a path or a dict, with Python values as overrides."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from pipeline.local.workdir import DATAFRAMES, Workdir
from schemas.errors import InputError, Problem
from schemas.spec.file import SpecFile
from weft.worker import frames

Source = dict[str, Any]
"""What `weft.arguments.spec_source` returns."""

FRAME = "<DataFrame>"


def spec_file(source: Source, path_of: Callable[[frames.Frame], str] = lambda _: FRAME) -> SpecFile:
    """Returns the spec, with `path_of(frame)` in the place of each DataFrame."""

    def filled(value: Any) -> Any:
        if isinstance(value, tuple):
            return path_of(value[0])
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        return [filled(item) for item in value] if isinstance(value, list) else value

    spec = source["spec"]
    file = SpecFile(spec) if isinstance(spec, str) else SpecFile.from_values(filled(spec))
    for key, value in source["overrides"].items():
        file.set(key, filled(value))
    return file


def without_frames(source: Source) -> SpecFile:
    """Returns a spec for a cluster, which cannot read the caller's memory."""

    def refuse(frame: frames.Frame) -> str:
        message = "a cluster cannot read it. Save it with `to_parquet` where the cluster can."
        raise InputError(Problem(message, frame["name"]))

    return spec_file(source, refuse)


@contextlib.contextmanager
def with_stored_frames(source: Source, workdir: str | None) -> Iterator[tuple[SpecFile, list[str]]]:
    """Stores the spec's DataFrames in the work folder, and yields the spec and their paths.

    An `InputError` that passes through names the DataFrame and its row, not the stored file.
    """
    stored: dict[str, frames.Frame] = {}

    def store(frame: frames.Frame) -> str:
        path = frames.store(frame, _frames_folder(source, workdir))
        stored[path] = frame
        return path

    file = spec_file(source, store)
    with frames.naming_rows(stored):
        yield file, list(stored)


def _frames_folder(source: Source, workdir: str | None) -> str:
    file = spec_file(source)
    spec, problems = file.validate()
    if spec is None:
        raise InputError(*problems)
    # These keys hold for all of a spec's tables, and would have the stored file read as text.
    for key in ("format", "aligned"):
        if getattr(spec.data, key) not in (None, {}, "parquet"):
            message = f'does not apply to a DataFrame. Remove it, or set "data.{key}" to None.'
            raise InputError(file.locate(Problem(message, key=("data", key))))
    return os.path.join(Workdir.choose(workdir, file.folder, spec.name).path, DATAFRAMES)
