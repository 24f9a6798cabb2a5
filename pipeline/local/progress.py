"""Shows the progress of a run: which step is running, and how far training has got."""

import datetime
import logging
import time
from types import TracebackType
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, Task, TextColumn
from rich.text import Text

from pipeline.local.outcome import StepRun
from trainer import progress

_FEW_STEPS = 1000
"""Without a terminal, a shorter training prints five lines of progress, and a longer one ten."""
_SECONDS_BETWEEN_LINES = 10


class RunProgress(logging.Handler):
    """Draws a spinner and a bar on a terminal. Into a pipe or a file it prints plain lines."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        # Jupyter sets FORCE_COLOR, which rich takes for a terminal, but it cannot move a cursor.
        self._is_live = console.is_terminal and console.file.isatty()
        self._bar = Progress(
            SpinnerColumn(),
            TextColumn("{task.description:<17}", markup=False),
            _BarIfKnown(bar_width=24),
            TextColumn("{task.fields[detail]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._is_live,
        )
        self._line = self._bar.add_task("Starting", total=None, detail="")
        self._first_step: tuple[int, float] | None = None
        self.step, self._told_at = "Start-up", time.monotonic()

    def __enter__(self) -> "RunProgress":
        progress.logger.addHandler(self)
        self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        progress.logger.removeHandler(self)
        if self._is_live:
            self._bar.stop()
        if error:
            self._console.print(f"✗ {self.step}", style="red")

    def started(self, step: str) -> None:
        self.step, self._told_at = step, time.monotonic()
        self._bar.remove_task(self._line)
        self._line = self._bar.add_task(step, total=None, detail="")

    def finished(self, step: str, run: StepRun) -> None:
        took = "cached" if run.cached else f"{run.seconds:.1f} s"
        self._console.print(Text.assemble(("✓ ", "green"), f"{step:<17}", (f"{took:>9}", "dim")))

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "event", None)
        if isinstance(event, progress.Advanced):
            self._advance(event)
        elif isinstance(event, progress.Counted):
            self._count(event)
        elif isinstance(event, progress.Noted):
            self._console.print(f"    {event.text}")
        elif isinstance(event, progress.Validated):
            note = ", the best so far" if event.is_best else ""
            value = f"{event.metric} {event.value:.4f}"
            self._console.print(f"    step {event.step:,}: validation {value}{note}")

    def _count(self, event: progress.Counted) -> None:
        detail = f"{event.done:,}/{event.total:,} {event.unit}"
        self._bar.update(self._line, total=event.total, completed=event.done, detail=detail)
        if not self._is_live and time.monotonic() - self._told_at >= _SECONDS_BETWEEN_LINES:
            self._told_at = time.monotonic()
            self._console.print(f"    {self.step}: {detail}")

    def _advance(self, event: progress.Advanced) -> None:
        detail = f"step {event.step:,}/{event.total:,}  loss {event.loss:.3f}"
        # The first step includes tracing, which would spoil the estimate.
        if self._first_step is None:
            self._first_step = event.step, time.monotonic()
        else:
            first, ended = self._first_step
            pace = (time.monotonic() - ended) / (event.step - first)
            left = datetime.timedelta(seconds=round(pace * (event.total - event.step)))
            detail += f"  {left} left"
        self._bar.update(self._line, total=event.total, completed=event.step, detail=detail)
        interval = max(event.total // (5 if event.total < _FEW_STEPS else 10), 1)
        if not self._is_live and event.step % interval == 0:
            self._console.print(f"    {detail}")


class _BarIfKnown(BarColumn):
    def render(self, task: Task) -> Any:
        return Text() if task.total is None else super().render(task)
