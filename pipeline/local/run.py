"""Runs a spec on this machine: checks it, runs its steps and prints a summary."""

import contextlib
import logging
import os
import re
import sys
import textwrap
import traceback
from collections.abc import Iterator

from pipeline.local import history, logs, run_cache, terminal
from pipeline.local.outcome import Outcome, StepRun
from pipeline.local.progress import RunProgress
from pipeline.local.summary import print_summary
from pipeline.local.workdir import Workdir
from pipeline.scaffold import preflight
from schemas.errors import InputError, RunError
from schemas.sections.workers import Workers
from schemas.spec.file import SpecFile
from schemas.spec.root import Spec
from trainer.environment import set_defaults


def run_in_role(file: SpecFile, workdir: str | None, engine: str = "local") -> Outcome | None:
    """Runs a spec like `run_spec`. A `TF_CONFIG` worker but the chief trains, and returns None."""
    if not (rank := Workers.of_environment().rank):
        return run_spec(file, workdir, engine)
    spec = preflight.check(file, workdir=workdir).spec
    work = Workdir.choose(workdir, file.folder, spec.name)
    with _naming_a_full_disk(work), work.entered():
        _run_steps(file, spec, work, engine)
    print(f"Worker {rank} is done. The chief evaluates and pushes.", file=sys.stderr)
    return None


def run_spec(file: SpecFile, workdir: str | None = None, engine: str = "local") -> Outcome:
    """Trains and evaluates a model, and pushes it if it passes the gate.

    Args:
        file: The spec.
        workdir: The work folder. By default it is `.weft/NAME` beside the spec.
        engine: TFX's orchestrator, `local` or `beam`.

    Returns:
        What the run produced, also if the gate refused the model.

    Raises:
        InputError: For a problem that the user can fix.
        RunError: For any other failure.
    """
    spec = preflight.check(file, workdir=workdir).spec
    work, out = Workdir.choose(workdir, file.folder, spec.name), terminal.console(sys.stderr)
    program = run_cache.cache_key(spec, work)
    with _naming_a_full_disk(work), work.entered():
        if outcome := run_cache.load(program, work):
            out.print("Nothing has changed since the last run, so no step ran.")
        else:
            outcome = Outcome(*_run_steps(file, spec, work, engine))
            run_cache.save(outcome, program, work)
        outcome.number = history.record(outcome, spec, file.overridden, work)
    print_summary(outcome, spec.task, out)
    return outcome


def _run_steps(
    file: SpecFile, spec: Spec, work: Workdir, engine: str
) -> tuple[dict[str, StepRun], dict[str, str], str]:
    """Returns the steps that ran, the folders of their outputs, and the path of the log."""
    log = work.new_log()
    if os.path.samefile(work.path, file.folder):
        # Beam's workers import from the current folder, and this one may hold the user's modules.
        os.chdir(os.path.dirname(log))
    set_defaults()
    with logs.redirected(log) as (_, stderr), RunProgress(terminal.console(stderr)) as live:
        try:
            # These take seconds to import and print as they do, so they are imported here.
            from trainer.training.distribution.devices import check_devices

            check_devices(spec.runtime.hardware)
            from pipeline.local.engines import run_pipeline
            from pipeline.local.tfx_pipeline import build_pipeline

            pipeline, sources = build_pipeline(spec, work)
            steps = run_pipeline(pipeline, engine, live)
        except InputError as error:
            raise InputError(*map(file.locate, error.problems)) from None
        except RunError:
            raise
        except Exception as error:
            logging.exception("The run failed.")
            cause = f"{type(error).__name__}: {textwrap.shorten(str(error), 400)}"
            if type(error).__module__.startswith("ml_metadata"):
                cause += f"\nIf {work.metadata} is damaged, delete {work.path}. It is a cache."
            raise RunError(f"{live.step} failed. {cause}\nThe traceback is in {log}") from error
    return steps, {name: steps[step].outputs[key] for name, (step, key) in sources.items()}, log


@contextlib.contextmanager
def _naming_a_full_disk(work: Workdir) -> Iterator[None]:
    """Turns the different errors that libraries raise for a full disk into one message."""
    try:
        yield
    except Exception as error:
        told = "".join(traceback.format_exception(error))
        if not re.search("No space left on device|Disk quota exceeded|disk is full", told):
            raise
        raise RunError(
            f"A disk is full. Free some space (`weft clean SPEC` does so in {work.path}), and run "
            "again. The version in service is intact, and finished steps are cached."
        ) from error
