"""Gives a process on this machine the variables of a spec's `runtime.env`.

The dynamic loader and many libraries read their variables only once, at start-up. So a command
starts again with them, as a pod would have had them from the beginning. The Python API does the
same with its worker process.
"""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemas.spec.file import SpecFile

_RESTARTED = "WEFT_RESTARTED"
"""Holds the id of the process that has started again, which `exec` leaves the same."""
_may_restart = False
_replaced: dict[str, str | None] = {}


def allow_restart() -> None:
    """Declares that this program does nothing before `adopt` that it could not do again."""
    global _may_restart
    _may_restart = True


def adopt(file: "SpecFile") -> None:
    """Sets the spec's variables, in place of those of any earlier spec.

    After `allow_restart` it does not return if any was new: the program starts again instead.
    """
    while _replaced:
        name, before = _replaced.popitem()
        os.environ.pop(name, None)
        os.environ.update({} if before is None else {name: before})
    new = {name: value for name, value in file.variables.items() if os.environ.get(name) != value}
    _replaced.update({name: os.environ.get(name) for name in new})
    os.environ.update(new)
    # Python itself changes a few variables as it starts, such as LC_CTYPE, so once must do.
    if new and _may_restart and os.environ.get(_RESTARTED) != str(os.getpid()):
        sys.stdout.flush()
        sys.stderr.flush()
        line = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, line, os.environ | {_RESTARTED: str(os.getpid())})
