"""The checkpoints from which an interrupted training resumes.

Each is a numbered folder with the variables and a copy of the training's output folder.
`progress.json` is written last, and a checkpoint without it is ignored.
"""

import contextlib
import os
from collections.abc import Mapping

import tensorflow as tf

from schemas.artifacts.progress import Progress
from schemas.errors import RunError
from trainer.io import folders, storage
from trainer.training import checkpoints
from trainer.training.distribution.replicas import Replicas


class Resumable:
    """Saves and restores checkpoints. Only the chief writes, so workers need no shared storage."""

    def __init__(
        self, folder: str | None, run: str, state: Mapping[str, tf.Variable], replicas: Replicas
    ) -> None:
        """`folder` holds this job's checkpoints, and `run` its logs and its best weights."""
        self._folder = None if replicas.workers.rank else folder
        self._run, self._state, self._replicas = run, state, replicas
        self._saved_step = 0

    def restore(self) -> Progress:
        """Restores the latest checkpoint and returns its progress, or step 0 if there is none."""
        progress = Progress()
        if whole := [path for path in _saves(self._folder) if _is_whole(path)]:
            try:
                progress = storage.read_manifest(whole[-1], Progress)
                checkpoints.restore(os.path.join(whole[-1], "state"), self._state)
                folders.copy(os.path.join(whole[-1], "run"), self._run)
            except (tf.errors.OpError, OSError, ValueError) as error:
                raise RunError(
                    f"The checkpoint in {whole[-1]} cannot be read ({type(error).__name__}). "
                    "Delete that folder to train from the start."
                ) from error
        progress = Progress.model_validate_json(self._replicas.chiefs_text(progress.as_json()))
        if progress.step and self._replicas.workers.count > 1:
            for variable in self._state.values():
                variable.assign(self._replicas.chiefs(variable.numpy()).reshape(variable.shape))
        self._saved_step = progress.step
        return progress

    def save(self, progress: Progress) -> None:
        if self._folder is None or progress.step == self._saved_step:
            return
        path = os.path.join(self._folder, str(progress.step))
        older = [other for other in _saves(self._folder) if other != path]
        folders.remove(path)
        folders.copy(self._run, os.path.join(path, "run"))
        checkpoints.save(os.path.join(path, "state"), self._state, progress.step)
        last = os.path.join(path, Progress.file_name)
        storage.write_text(f"{last}.partial", progress.as_json())
        folders.rename(f"{last}.partial", last)
        self._saved_step = progress.step
        for other in older:
            folders.remove(other)


def can_resume(folder: str | None) -> bool:
    """Returns whether `folder` holds a whole checkpoint."""
    return any(map(_is_whole, _saves(folder)))


def recorded_precision(folder: str | None, device_kind: str) -> str | None:
    """Returns the latest checkpoint's precision, if the same kind of device made it."""
    whole = [path for path in _saves(folder) if _is_whole(path)]
    # `Resumable.restore` reports a checkpoint that cannot be read.
    with contextlib.suppress(OSError, ValueError, IndexError):
        return storage.read_manifest(whole[-1], Progress).precision.get(device_kind)
    return None


def discard(folder: str | None) -> None:
    if folder:
        folders.remove(folder)


def _saves(folder: str | None) -> list[str]:
    if folder is None:
        return []
    steps = sorted(int(name) for name in folders.children(folder) if name.isdecimal())
    return [os.path.join(folder, str(step)) for step in steps]


def _is_whole(path: str) -> bool:
    return storage.exists(os.path.join(path, Progress.file_name))
