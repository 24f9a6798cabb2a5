"""Makes a file or a folder appear whole or not at all."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator

from schemas.errors import InputError, Problem, StoreError
from schemas.sections.base import is_uri, why_shortened
from trainer.io import access, folders
from trainer.io.stores.connections import split

_FULL = "No space left on device|Disk quota exceeded|File too large"


@contextlib.contextmanager
def staged(output: str) -> Iterator[tuple[str, str]]:
    """Yields a scratch folder beside `output`, and a path in it that becomes `output` on success.

    Raises:
        InputError: If the output cannot be written. An earlier one then stays as it was.
    """
    with scratch_beside(output) as scratch:
        whole, target = os.path.join(scratch, "whole"), _target(output)
        yield scratch, whole
        if is_uri(output):
            folders.rename(whole, target)
        else:
            if os.path.isfile(target):
                shutil.copymode(target, whole)
            os.replace(whole, target)


@contextlib.contextmanager
def scratch_beside(output: str) -> Iterator[str]:
    """Yields a temporary folder beside `output`, and reports a failure to write as that file's."""
    is_remote = is_uri(output)
    if reason := why_shortened(output):
        raise InputError(Problem(reason, "the output"))
    if is_remote and not split(_target(output))[1]:
        raise InputError(Problem("is a whole bucket. Name a file or a folder in it.", output))
    if not is_remote and os.path.exists(output) and not _is_replaceable(output):
        raise InputError(Problem("is a device or a pipe. Name an ordinary file.", output))
    scratch = f"{_target(output)}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with _at_uri(scratch, output) if is_remote else _on_disk(scratch):
            yield scratch
    except InputError:
        raise
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(Problem(f"cannot be written: {reason.rstrip('.')}.", output)) from None
    except Exception as error:
        # Beam and TensorFlow wrap the error of a full disk in their own.
        if not (full := re.search(_FULL, str(error))):
            raise
        raise InputError(Problem(f"cannot be written: {full[0]}.", output)) from None


def _target(output: str) -> str:
    return output.rstrip("/") if is_uri(output) else os.path.realpath(output)


def _is_replaceable(path: str) -> bool:
    return os.path.isfile(path) or os.path.isdir(path)


@contextlib.contextmanager
def _on_disk(scratch: str) -> Iterator[None]:
    try:
        os.makedirs(scratch)
        yield
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextlib.contextmanager
def _at_uri(scratch: str, output: str) -> Iterator[None]:
    # An object store makes no folder, so nothing else would fail before the work is done.
    if reason := access.why_misspelt(output) or access.why_unwritable(scratch):
        raise InputError(Problem(reason.replace(scratch, output)))
    try:
        yield
    finally:
        with contextlib.suppress(StoreError):
            folders.remove(scratch)
