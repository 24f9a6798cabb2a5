"""`weft check`, which checks a spec and the head of its data."""

import shlex
import sys

from pipeline.cli.arguments import Overrides, SpecPath
from pipeline.local.terminal import console
from schemas.errors import counted


def check(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and the head of its data, and print the spec with all its defaults."""
    from pipeline.scaffold import preflight
    from schemas.spec.file import SpecFile

    checked = preflight.check(SpecFile(spec, overrides or ()))
    print(checked.resolved(), end="", flush=True)
    for warning in checked.warnings:
        console(sys.stderr).print(f"Warning: {warning}", style="yellow")
    verdict = f"can run, with {counted(len(checked.warnings), 'warning')}"
    print(
        f"{spec} {verdict if checked.warnings else 'is sound'}. Next: weft run {shlex.quote(spec)}",
        file=sys.stderr,
    )
