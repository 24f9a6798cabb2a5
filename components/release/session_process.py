"""A process without Weft's code, which loads an export in a `tf.Session` and answers requests."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from components.release import stock_server
from components.serving import session
from components.serving.tensors import Arrays
from schemas.errors import RunError

# The process lasts only seconds, and garbage collection would take a third of that. It has a
# low priority, so that it does not slow down the export that the Scorer is timing meanwhile.
_PROGRAM = """
import gc, os, sys
os.nice(10)
gc.disable()
import session
if folder := os.fsdecode(sys.stdin.buffer.read()):
    session.answer_file(folder, "questions", "answers")
os._exit(0)
"""


class SessionProcess(contextlib.ExitStack):
    """Starts importing TensorFlow at once, and can then be asked one time. Closing it ends it."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="weft-")))
        # It runs in a folder from which neither Weft's modules nor the user's can be imported.
        shutil.copy(session.__file__, self._folder)
        with (self._folder / "log").open("wb") as log:
            line, pipes = [sys.executable, "-c", _PROGRAM], {"stdout": log, "stderr": log}
            self._process = subprocess.Popen(  # type: ignore[call-overload]
                line, cwd=self._folder, stdin=subprocess.PIPE, **pipes
            )
        self.enter_context(self._process)
        self.callback(self.kill)

    def kill(self) -> None:
        """Ends the process, and with it a call of `ask` in another thread."""
        self._process.kill()

    def ask(
        self, export: Path, asked: Sequence[tuple[str, Arrays]], seconds: float
    ) -> list[dict[str, np.ndarray] | str]:
        """Returns the outputs for each pair of a signature and its feeds, or an error message.

        Raises:
            RunError: If the export does not load, the process dies, or `seconds` pass.
        """
        (self._folder / "questions").write_bytes(pickle.dumps(asked))
        try:
            self._process.communicate(os.fsencode(export), seconds)
        except subprocess.TimeoutExpired:
            raise RunError(f"there was no answer after {seconds:g} seconds") from None
        if code := self._process.returncode:
            last = stock_server.last_line(self._folder / "log")
            raise RunError(f"the process ended with code {code}: {last}")
        answers = pickle.loads((self._folder / "answers").read_bytes())
        if isinstance(answers, str):
            raise RunError(answers.replace(f"{export}{os.sep}", ""))
        return answers
