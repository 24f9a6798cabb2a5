"""Checks the `--output` of a command, and writes it whole or not at all."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence

from schemas.errors import InputError, Problem, quote
from schemas.sections.base import is_uri
from trainer.io import storage


def check_paths(data: str, output: str | None, flags: Sequence[str]) -> None:
    """Refuses a stray argument, and an output that is a folder or one of the inputs."""
    for flag in flags:
        if not flag.startswith("--"):
            remedy = "Put a glob in quotes, and write a Beam flag as --name=value."
            raise InputError(Problem(f"{quote(flag)} is one argument too many. {remedy}"))
    if output and os.path.isdir(output):
        raise InputError(Problem("is a folder. Give --output a file's name.", output))
    inputs = storage.match(data) if output and os.path.exists(output) else ()
    if any(not is_uri(path) and os.path.samefile(path, str(output)) for path in inputs):
        raise InputError(Problem("is an input file too. Choose another --output.", output))


def absolute(path: str) -> str:
    """Returns a local path as an absolute one, and a URI as it is."""
    return path if is_uri(path) else os.path.abspath(path)


@contextlib.contextmanager
def staged_output(output: str) -> Iterator[tuple[str, str]]:
    """Yields a scratch folder, and a path in it that is renamed to `output` on success.

    A failure therefore leaves an earlier output as it was.
    """
    import tensorflow as tf

    target, before = absolute(output).rstrip("/"), os.getcwd()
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
