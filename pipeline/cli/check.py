"""`weft check`, which checks a spec and the head of its data."""

import shlex
import sys

from pipeline.cli.arguments import Overrides, SpecPath


def check(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and the head of its data, and print the spec with all its defaults."""
    from pipeline.scaffold import preflight
    from schemas.spec.file import SpecFile

    print(preflight.check(SpecFile(spec, overrides or ())).resolved(), end="")
    print(f"{spec} is sound. Next: weft run {shlex.quote(spec)}", file=sys.stderr)
