"""`weft check`, which checks a spec and the head of its data."""

import shlex
import sys

from pipeline.cli.arguments import Overrides, SpecPath
from pipeline.local.terminal import Paths, console
from schemas.errors import counted


def check(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and its data. Print the spec with all its defaults, and some rows as read."""
    from pipeline.scaffold import preflight
    from pipeline.scaffold.data_checks import SURVEYED_ROWS
    from pipeline.scaffold.preview import preview
    from schemas.spec.file import SpecFile

    checked = preflight.check(SpecFile(spec, overrides or ()), SURVEYED_ROWS)
    print(checked.resolved(), end="", flush=True)
    console(sys.stderr).print(preview(checked.heads))
    for warning in checked.warnings:
        console(sys.stderr).print(f"Warning: {Paths().short(warning)}", style="yellow")
    verdict = f"can run, with {counted(len(checked.warnings), 'warning')}"
    print(
        f"{spec} {verdict if checked.warnings else 'is sound'}. Next: weft run {shlex.quote(spec)}",
        file=sys.stderr,
    )
