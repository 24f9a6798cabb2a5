"""`weft compile`, which writes a pipeline definition for a cluster."""

import contextlib
import enum
import importlib
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.arguments import Overrides, SpecPath
from pipeline.local import logs
from schemas.errors import InputError, Problem
from schemas.sections.base import require_local

if TYPE_CHECKING:
    from schemas.spec.file import SpecFile


class Target(str, enum.Enum):
    kubeflow = "kubeflow"
    vertex = "vertex"


def compile_spec(
    spec: SpecPath,
    target: Annotated[Target, typer.Option(case_sensitive=False, help="What is to run it.")],
    output: Annotated[
        str | None, typer.Option(metavar="FILE", help="By default SPEC's name and the target's.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Write the pipeline definition for a cluster. No data is read."""
    from schemas.spec.file import SpecFile

    output = write_definition(SpecFile(spec, overrides or ()), target, output)
    hint = f"Upload it, or: weft submit {shlex.quote(spec)} --host URL"
    if target is Target.vertex:
        hint = "Create a pipeline run from it in Vertex AI."
    print(f"Wrote {output}. {hint}", file=sys.stderr)


def write_definition(file: "SpecFile", target: Target, output: str | None) -> str:
    """Compiles the spec into `output`, by default a file beside the spec, and returns its path."""
    require_local(output, "a definition")
    suffixes = (".json", ".yaml", ".yml") if target is Target.vertex else (".yaml", ".yml")
    if output and not output.endswith(suffixes):
        raise InputError(Problem(f"give a name that ends in {' or '.join(suffixes[:2])}.", output))
    if output and file.path and os.path.exists(output) and os.path.samefile(file.path, output):
        raise InputError(Problem("is the spec itself. Give --output another name.", output))
    suffix = os.path.splitext(output)[1] if output else suffixes[0]
    with compiled(file, target, suffix) as (name, definition):
        output = output or f"{os.path.splitext(file.path)[0] or name}.{target.value}{suffix}"
        try:
            os.makedirs(os.path.dirname(os.path.abspath(output)), exist_ok=True)
            shutil.copyfile(definition, output)
        except OSError as error:
            raise InputError(Problem(f"cannot be written: {error.strerror}.", output)) from None
    return output


@contextlib.contextmanager
def compiled(file: "SpecFile", target: Target, suffix: str) -> Iterator[tuple[str, str]]:
    """Yields the spec's name, and a temporary file that holds its definition."""
    from pipeline.cluster import checks
    from pipeline.scaffold.runner_checks import variables_note

    spec = checks.check(file, target.value)
    if not importlib.util.find_spec("kfp"):
        raise InputError(
            Problem("Weft's `kubeflow` extra is missing: make install EXTRAS=kubeflow")
        )
    with tempfile.TemporaryDirectory() as folder:
        definition = os.path.join(folder, f"pipeline{suffix}")
        try:
            with logs.redirected(os.devnull):
                compiler = importlib.import_module(f"pipeline.cluster.{target.value}")
                compiler.compile_spec(spec, definition)
        except InputError as error:
            raise InputError(*map(file.locate, error.problems)) from None
        for note in filter(None, [checks.own_task_note(spec), variables_note(spec.runtime)]):
            print(note, file=sys.stderr)
        yield spec.name, definition
