"""One run of a spec, from its checks to its summary."""

import logging
import sys
import textwrap

from pipeline import logs, preflight, terminal
from pipeline.live import LiveRun
from pipeline.outcome import Outcome
from pipeline.summary import print_summary
from pipeline.workdir import Workdir
from schemas.errors import InputError, RunError
from schemas.spec_file import SpecFile


def run_spec(file: SpecFile, workdir: str | None = None, engine: str = "local") -> Outcome:
    """Raises `InputError` for what the user can fix, and `RunError` for any other failure."""
    spec = preflight.check(file).spec
    work = Workdir.choose(workdir, file.folder, spec.name)
    log = work.new_log()
    with (
        work.entered(),
        logs.diverted(log) as (_, stderr),
        LiveRun(terminal.console(stderr)) as live,
    ):
        try:
            # These take seconds to import and print as they do, so only now.
            from pipeline.dag import build_pipeline
            from pipeline.engines import run_pipeline

            pipeline, sources = build_pipeline(spec, work)
            steps = run_pipeline(pipeline, engine, live)
        except InputError as error:
            raise InputError(*map(file.locate, error.problems)) from None
        except RunError:
            raise
        except Exception as error:
            logging.exception("The run failed.")
            cause = f"{type(error).__name__}: {textwrap.shorten(str(error), 400)}"
            raise RunError(f"{live.step} failed. {cause}\nThe traceback is in {log}") from error
    folders = {name: steps[step].outputs[key] for name, (step, key) in sources.items()}
    outcome = Outcome(steps, folders, log)
    print_summary(outcome, spec.task, terminal.console(sys.stderr))
    return outcome
