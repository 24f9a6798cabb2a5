"""Connects TFX's own command to Weft, through the entry file that `weft init` writes."""

import argparse
import builtins
import sys

import psutil

from pipeline import variables
from pipeline.local.run import run_in_role
from pipeline.local.terminal import Exit, reporting_errors
from pipeline.local.workdir import Workdir
from pipeline.scaffold import preflight
from schemas.spec.file import SpecFile
from trainer.environment import set_defaults


def main(spec_path: str, workdir: str | None = None) -> None:
    """Registers, compiles or runs a spec, depending on the `tfx` command that loaded the file.

    `tfx pipeline create` and `compile` evaluate the entry file in their own process, while
    `tfx run create` runs it as a script.

    Args:
        spec_path: The spec's YAML file.
        workdir: The work folder. By default it is `.weft/<name>` beside the spec.
    """
    set_defaults()
    # In a notebook, the program that would start again is the kernel.
    if not hasattr(builtins, "get_ipython"):
        variables.allow_restart()
    with reporting_errors():
        file = SpecFile(spec_path)
        if "tfx.tools.cli.handler.vertex_handler" in sys.modules:
            _compile_for_vertex(file)
            return
        if "tfx.tools.cli.handler.base_handler" in sys.modules:
            _show_to_tfx(file, workdir, _engine(psutil.Process()))
            return
        outcome = run_in_role(file, workdir, _engine(psutil.Process().parent()))
        if outcome and not outcome.verdict.blessed:
            sys.exit(Exit.REFUSED)


def _compile_for_vertex(file: SpecFile) -> None:
    from pipeline.cluster import checks, vertex

    vertex.compile_spec(checks.check(file, "vertex"), "pipeline.json")


def _show_to_tfx(file: SpecFile, workdir: str | None, engine: str) -> None:
    """Hands the pipeline to `tfx`, which has replaced the engine's `run` to only record it."""
    from pipeline.local.engines import ENGINES
    from pipeline.local.tfx_pipeline import build_pipeline

    spec = preflight.check(file, workdir=workdir).spec
    pipeline, _ = build_pipeline(spec, Workdir.choose(workdir, file.folder, spec.name))
    ENGINES[engine]().run(pipeline)


def _engine(command: psutil.Process | None) -> str:
    """Reads the engine from the command line of `tfx`, which does not pass it on."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--engine", nargs="?")
    engine = parser.parse_known_args(command.cmdline() if command else [])[0].engine
    return "beam" if engine == "beam" else "local"
