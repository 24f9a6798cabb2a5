"""The worker's main loop, which carries out one call at a time for the process that started it."""

import contextlib
import os
import pkgutil
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

from pipeline.local.terminal import Paths
from schemas.errors import InputError, RunError
from trainer.environment import set_defaults
from weft.channel import Channel
from weft.worker import freshness

_FOR_A_CLUSTER = ("commands:compile_spec", "commands:submit")
"""These pass a spec's variables on to its pods."""


def serve(channel_descriptor: int, lifeline_descriptor: int) -> None:
    started = time.time_ns()
    set_defaults()
    # A parent in the background ignores SIGINT, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    channel = Channel(socket.socket(fileno=channel_descriptor))
    lifeline = Channel(socket.socket(fileno=lifeline_descriptor))
    threading.Thread(target=_end_with_the_parent, args=[lifeline], daemon=True).start()
    is_new = True
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            output, request = channel.receive_descriptor(), channel.receive()
            # An export holds its own graph, so only a call that takes a spec runs the user's code.
            takes_spec = "source" in request["arguments"]
            if takes_spec and not is_new and freshness.code_changed_since(started):
                break  # The caller sends the request again, to a new worker.
            is_new = False
            channel.send(True)
            with _printing_to(output, request["encoding"]):
                reply = _reply(request)
                try:
                    channel.send(reply)
                except ConnectionError:
                    # The caller was interrupted. Training says here at which step it stopped.
                    print(reply.get("failure", "Stopped."))
                    raise
    _end()


def _reply(request: dict[str, Any]) -> dict[str, Any]:
    for name, value in request["variables"].items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    os.chdir(request["folder"])
    paths = Paths()
    try:
        if (needed := _spec_variables(request)) != request["spec_variables"]:
            return {"spec_variables": needed}
        function = pkgutil.resolve_name(f"weft.worker.{request['function']}")
        return {"result": function(**request["arguments"])}
    except InputError as error:
        problems = [
            (
                paths.short(own.message),
                own.file and paths.short(own.file),
                own.line,
                ".".join(map(str, own.key)) or None,
            )
            for own in error.problems
        ]
        return {"problems": problems}
    except RunError as error:
        return {"failure": "\n".join(map(paths.short, str(error).splitlines()))}
    except Exception:
        return {"failure": f"Weft's worker process failed.\n{traceback.format_exc()}"}
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def _spec_variables(request: dict[str, Any]) -> dict[str, str]:
    """Returns the `runtime.env` that this process must have been started with for a request."""
    source = request["arguments"].get("source")
    if source is None or request["function"] in _FOR_A_CLUSTER:
        return {}
    from weft.worker.specs import spec_file

    try:
        return spec_file(source).variables
    except InputError:
        return {}  # The call itself reports it, in its own way.


@contextlib.contextmanager
def _printing_to(output: int, encoding: str) -> Iterator[None]:
    """Sends stdout and stderr to the open file `output`, which is closed afterwards."""
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, output)
        for descriptor, stream in enumerate((sys.stdout, sys.stderr), 1):
            stream.reconfigure(encoding=encoding, errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
            stack.callback(os.close, original := os.dup(descriptor))
            os.dup2(output, descriptor)
            stack.callback(os.dup2, original, descriptor)
        yield


def _end_with_the_parent(lifeline: Channel) -> None:
    with contextlib.suppress(EOFError, OSError):
        lifeline.receive()
    _end()


def _end() -> NoReturn:
    """Kills this process together with those that it started, such as Beam's workers."""
    os.killpg(os.getpid(), signal.SIGKILL)
    raise SystemExit
