"""Runs training in a new process, and relays its progress and its errors."""

import contextlib
import logging
import multiprocessing
import os
import re
import subprocess
import sys
import textwrap
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection

from schemas.errors import InputError, RunError, counted
from schemas.sections.workers import Workers
from trainer import progress
from trainer.environment import set_defaults
from trainer.training.distribution.devices import open_devices
from trainer.training.distribution.micro_batches import set_threads
from trainer.training.job import Job
from trainer.training.signals import on_stop

_WAITING: list[tuple[subprocess.Popen[bytes], Connection]] = []


@contextlib.contextmanager
def started_early() -> Iterator[None]:
    """Starts a process for the next `run_in_subprocess` in the block, and ends it if unused."""
    child, ours = started = _start()
    _WAITING.append(started)
    with child, ours:
        try:
            yield
        finally:
            if started in _WAITING:
                _WAITING.remove(started)
                child.kill()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = multiprocessing.Pipe()
    # Not `multiprocessing.Process`, which would import the user's main script again.
    line = [sys.executable, "-m", __name__, str(theirs.fileno())]
    child = subprocess.Popen(line, pass_fds=[theirs.fileno()])
    theirs.close()
    return child, ours


def run_in_subprocess(job: Job) -> None:
    """Runs a job in a process that has not used TensorFlow yet, and raises its errors here."""
    child, ours = _WAITING.pop() if _WAITING else _start()
    with child, ours, on_stop(child.terminate):
        try:
            ours.send(job)
            while isinstance(message := ours.recv(), progress.Event):
                progress.report(message)
        except (EOFError, ConnectionError):
            message = _lost(f"Its process ended with the status {child.wait()}")
        if message is None:
            child.wait()
    if message:
        raise message


def _lost(cause: str) -> RunError:
    others = " Another worker may have failed. If so, restart all workers."
    return RunError(
        f"Training was cut short. {cause}.{others if Workers.of_environment().count > 1 else ''} "
        "A new run resumes from the last checkpoint."
    )


class _Relay(logging.Handler):
    def __init__(self, parent: Connection) -> None:
        super().__init__()
        self._parent = parent

    def emit(self, record: logging.LogRecord) -> None:
        self._parent.send(vars(record)["event"])


def _serve(parent: Connection) -> None:
    try:
        job: Job = parent.recv()
    except EOFError:  # It was started early, and the run ended before the Trainer.
        return

    def end_with_the_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            parent.recv()
        os._exit(1)

    threading.Thread(target=end_with_the_parent, daemon=True).start()
    progress.logger.setLevel(logging.INFO)
    progress.logger.addHandler(_Relay(parent))
    progress.logger.propagate = False
    if others := Workers.of_environment().count - 1:
        progress.report(progress.Noted(f"waiting for {counted(others, 'other worker')}"))
    set_threads(job.config.hardware)
    try:
        replicas = open_devices(job.config.hardware)
        job.run(job.task())
    except (InputError, RunError) as error:
        parent.send(error)
    except Exception as error:
        logging.exception("Training failed.")
        # TensorFlow puts a Python traceback before the cause of an operation's failure.
        cause = re.sub(r"(?s)^Graph execution error:.*, line \d+, in \S+", "", str(error))
        parent.send(_lost(f"{type(error).__name__}: {textwrap.shorten(cause, 300)}"))
    else:
        parent.send(None)
        # TensorFlow aborts a worker that loses its chief, so none leaves before all are done.
        replicas.any(False)


if __name__ == "__main__":
    set_defaults()
    _serve(Connection(int(sys.argv[1])))
