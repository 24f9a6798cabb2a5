"""Runs a spec's real pipeline in this process, but only as far as a test needs."""

import contextlib

from pipeline.local.engines import run_pipeline
from pipeline.local.tfx_pipeline import build_pipeline
from pipeline.local.workdir import Workdir
from pipeline.scaffold import preflight
from schemas.spec.file import SpecFile


class Stopped(Exception):
    pass


class StopAfter:
    def __init__(self, last):
        self.last, self.steps = last, {}

    def started(self, step):
        pass

    def finished(self, step, run):
        self.steps[step] = run
        if step == self.last:
            raise Stopped


def run_until(path, last, *overrides, engine="local"):
    """Returns what each step did, up to and including the step `last`."""
    file, watcher = SpecFile(str(path), overrides), StopAfter(last)
    spec = preflight.check(file).spec
    work = Workdir.choose(None, file.folder, spec.name)
    with work.entered(), contextlib.suppress(Stopped):
        run_pipeline(build_pipeline(spec, work)[0], engine, watcher)
    return watcher.steps
