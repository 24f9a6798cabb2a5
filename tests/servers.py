"""Finds the servers that scripts/test-servers.sh installs, and runs them on this machine."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("WEFT_SERVERS") or Path(__file__).parent.parent / ".tools/servers")


def program(name):
    """Returns a server's path. Without it the test is skipped, or fails where CI needs it."""
    if found := shutil.which(name, path=f"{FOLDER / 'bin'}{os.pathsep}{os.environ['PATH']}"):
        return found
    reason = f"needs {name}: run scripts/test-servers.sh"
    return pytest.fail(reason) if os.environ.get("WEFT_NEEDS_SERVERS") else pytest.skip(reason)


def free_port():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        return own.getsockname()[1]


class Server:
    """A process that listens on a port of the loopback address. It can be killed and restarted."""

    def __init__(self, line, port, log, **environment):
        self._line, self._port, self._log = list(map(str, line)), port, log
        self._environment, self._process = environment, None
        self.url = f"http://127.0.0.1:{port}"

    def start(self):
        if self._process:
            return
        with open(self._log, "ab") as log:
            env = os.environ | self._environment
            self._process = subprocess.Popen(self._line, env=env, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not self.is_ready():
            is_late = time.monotonic() > deadline
            assert self._process.poll() is None and not is_late, Path(self._log).read_text()  # noqa: PT018
            time.sleep(0.05)

    def is_ready(self):
        with socket.socket() as own:
            return own.connect_ex(("127.0.0.1", self._port)) == 0

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
