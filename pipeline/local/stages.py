"""Gives a command that is no whole run the progress display of one."""

import contextlib
import logging
import time
from collections.abc import Iterator

from pipeline.local import logs, terminal
from pipeline.local.outcome import StepRun
from pipeline.local.progress import RunProgress
from schemas.errors import InputError, RunError


@contextlib.contextmanager
def showing_progress(log: str) -> Iterator[RunProgress]:
    """Sends the libraries' output to the file `log`, and yields a display on the real stderr."""
    with logs.redirected(log) as (_, stderr), RunProgress(terminal.console(stderr)) as live:
        try:
            yield live
        except (InputError, RunError):
            raise
        except Exception:
            logging.exception("%s failed.", live.step)
            raise


@contextlib.contextmanager
def stage(live: RunProgress, name: str) -> Iterator[None]:
    """Shows one part of a command's work as a step, with its bar and its time."""
    started = time.perf_counter()
    live.started(name)
    yield
    live.finished(name, StepRun(time.perf_counter() - started, False, {}))
