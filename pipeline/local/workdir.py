"""The work folder: a pipeline's ML Metadata, its steps' outputs and its logs."""

import contextlib
import datetime
import os
from collections.abc import Iterator
from dataclasses import dataclass

import filelock

from schemas.errors import InputError, Problem, RunError
from schemas.sections.base import require_local
from schemas.sections.workers import Workers

DATAFRAMES = "dataframes"
"""The sub-folder in which the Python API stores DataFrames for the steps to read."""
VECTORS = "vectors"
"""The sub-folder in which `weft audit` keeps the texts' frozen vectors."""


@dataclass(frozen=True)
class Workdir:
    """The paths inside a work folder."""

    path: str

    @classmethod
    def choose(cls, given: str | None, spec_folder: str, name: str) -> "Workdir":
        """Returns the folder that the user gave, or else `.weft/<name>` beside the spec."""
        require_local(given, "the work folder")
        path = os.path.abspath(given or os.path.join(spec_folder, ".weft", name))
        # TFX and Beam read their own folders through globs.
        if special := sorted(set(path).intersection("*?[]")):
            message = f"TFX cannot work in a path with {special[0]} in it. Use another --workdir."
            raise InputError(Problem(message, path))
        return cls(Workers.of_environment().own(path))

    @property
    def metadata(self) -> str:
        return os.path.join(self.path, "metadata.sqlite")

    def steps(self, pipeline_root: str | None) -> str:
        """Returns the folder of the steps' outputs."""
        if pipeline_root:
            return Workers.of_environment().own(pipeline_root)
        return os.path.join(self.path, "steps")

    def new_log(self) -> str:
        """Returns the path for the log of a run that starts now."""
        started = datetime.datetime.now().strftime("%Y%m%d-%H%M%S")
        return os.path.join(self.path, "logs", f"{started}.log")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Locks the folder for one run, and makes it the current directory.

        Beam's worker processes import from the current directory first, where a user's own
        `pipeline.py` or `trainer/` would hide Weft's packages.
        """
        try:
            os.makedirs(os.path.join(self.path, "logs"), exist_ok=True)
            lock = filelock.FileLock(os.path.join(self.path, "lock")).acquire(timeout=0)
        except filelock.Timeout:
            message = f"Another run is using {self.path}. Wait for it, or choose another --workdir."
            raise RunError(message) from None
        except OSError as error:
            message = f"cannot be the work folder: {error.strerror}. Choose another with --workdir."
            raise InputError(Problem(message, self.path)) from None
        before = os.getcwd()
        with lock:
            os.chdir(self.path)
            try:
                yield
            finally:
                os.chdir(before)
