"""Starts the worker process, sends it calls, and replaces it when it can no longer be trusted."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from typing import Any

from weft.channel import Channel
from weft.environment import VOLATILE, worker_environment
from weft.errors import InputError, Problem, RunError
from weft.output import Output

STOP_SECONDS = 60
"""How long an interrupted worker may take to save a checkpoint before it is killed."""

# `-c` puts the current folder on the path as "", where a user's `pipeline.py` would hide Weft's.
_PROGRAM = """
import sys
sys.path[:] = filter(None, sys.path)
from weft.worker.server import serve
serve(*map(int, sys.argv[1:]))
"""


class _Worker:
    """One worker process. It leads its own process group, which holds all that it starts."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        ours, theirs = socket.socketpair()
        # Nothing is ever sent on this pair. Each side learns from it that the other has ended.
        self._lifeline, their_lifeline = socket.socketpair()
        self._channel = Channel(ours)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the worker)
        with theirs, their_lifeline:
            ends = [theirs.fileno(), their_lifeline.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, ends)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=ends,
                env=environment,
                start_new_session=True,
            )

    def accepts(self, request: dict[str, Any], output: Output) -> bool:
        """Sends a request. Returns False if the worker ended before it began on it."""
        try:
            self._channel.send_descriptor(output.descriptor)
            self._channel.send(request)
            return self._channel.receive()
        except (EOFError, ConnectionError):
            return False

    def reply(self, output: Output) -> dict[str, Any] | None:
        """Waits for the reply. Returns None if the worker ended without one."""
        output.copy_until_readable(self._channel)
        try:
            return self._channel.receive()
        except (EOFError, ConnectionError):
            return None

    def interrupt(self, output: Output) -> None:
        """Does what Ctrl-C does to the command, and waits for the worker to end."""
        self._channel.close()
        self._signal(signal.SIGINT)
        output.copy_until_readable(self._lifeline, STOP_SECONDS)

    def kill(self) -> str:
        """Ends the whole process group. Returns how the worker ended, with its last output."""
        self._signal(signal.SIGKILL)
        status = self._process.wait()
        self._log.seek(0)
        printed = self._log.read().decode(errors="replace").splitlines()[-10:]
        self.close()
        how = f"signal {-status}" if status < 0 else f"exit code {status}"
        hint = " It may have run out of memory." if status == -signal.SIGKILL else ""
        return "\n".join([f"Weft's worker process ended with {how}.{hint}", *printed])

    def close(self) -> None:
        for own in (self._channel, self._lifeline, self._log):
            own.close()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)


class _OtherVariables(Exception):
    """The worker has read the call's spec, and needs to be started with its `runtime.env`."""


class _Client:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.spec_variables: dict[str, str] = {}
        """The `runtime.env` of the last call's spec."""
        self._worker: _Worker | None = None

    def exchange(self, request: dict[str, Any], environment: dict[str, str], output: Output) -> Any:
        try:
            # Libraries read their variables once, at import, so other values need another process.
            is_current = self._worker and self._worker.environment == environment
            if self._worker and is_current and self._worker.accepts(request, output):
                reply = self._worker.reply(output)
            else:
                self.stop()
                self._worker = _Worker(environment)
                is_accepted = self._worker.accepts(request, output)
                reply = self._worker.reply(output) if is_accepted else None
        except BaseException:
            # The worker may have been half-way through an import, so it is not used again.
            try:
                if self._worker:
                    self._worker.interrupt(output)
            finally:
                self.stop()
            raise
        if not reply:
            raise RunError(self.stop())
        if "failure" in reply:
            self.stop()
            raise RunError(reply["failure"])
        if "spec_variables" in reply:
            raise _OtherVariables(reply["spec_variables"])
        if "problems" in reply:
            raise InputError(*(Problem(*fields) for fields in reply["problems"]))
        return reply["result"]

    def stop(self) -> str:
        worker, self._worker = self._worker, None
        return worker.kill() if worker else ""

    def stop_if_idle(self) -> None:
        """Runs at exit. A worker that is busy for a daemon thread ends when its lifeline closes."""
        if not self.lock.locked():
            self.stop()

    def forget(self) -> None:
        """Runs in a forked child, which must neither use its parent's worker nor keep it alive."""
        if self._worker:
            self._worker.close()
        self.lock, self._worker = threading.Lock(), None


_client = _Client()
atexit.register(_client.stop_if_idle)
os.register_at_fork(after_in_child=_client.forget)


def call(function: str, *, quiet: bool = False, **arguments: Any) -> Any:
    """Runs a function of `weft.worker`, named as `module:function`, and returns its result.

    It runs in the caller's current folder and environment. Calls from several threads take turns.
    """
    with _client.lock, contextlib.closing(Output(quiet)) as output:
        # Only the worker can read a spec. Most likely it is the last call's, so no new one starts.
        if "source" not in arguments:
            _client.spec_variables = {}
        while True:
            environment = worker_environment(_client.spec_variables)
            request = {
                "function": function,
                "arguments": arguments,
                "folder": os.getcwd(),
                "variables": {name: environment.pop(name, None) for name in VOLATILE},
                "spec_variables": _client.spec_variables,
                "encoding": output.encoding,
            }
            try:
                return _client.exchange(request, environment, output)
            except _OtherVariables as needed:
                [_client.spec_variables] = needed.args


def shutdown() -> None:
    """Ends the worker process, which frees its memory and its GPU.

    It waits for a call in progress. The next call starts a new worker, and `Model`s keep working.
    """
    with _client.lock:
        _client.stop()
