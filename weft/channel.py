"""Carries messages between the caller's process and the worker, over a socket pair."""

import array
import io
import pickle
import socket
from typing import Any

_LENGTH_BYTES = 8


class Channel:
    """One end of the connection. Reading raises `EOFError` once the other end is closed."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        end.set_inheritable(False)
        self._socket = end

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, message: object) -> None:
        """Sends built-in values and NumPy arrays."""
        content = pickle.dumps(message)
        self._socket.sendall(len(content).to_bytes(_LENGTH_BYTES, "big"), socket.MSG_NOSIGNAL)
        self._socket.sendall(content, socket.MSG_NOSIGNAL)

    def receive(self) -> Any:
        length = int.from_bytes(self._read(_LENGTH_BYTES), "big")
        return _PlainUnpickler(io.BytesIO(self._read(length))).load()

    def send_descriptor(self, descriptor: int) -> None:
        """Gives the other process a copy of an open file."""
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))
        self._socket.sendmsg([b"."], [rights], socket.MSG_NOSIGNAL)

    def receive_descriptor(self) -> int:
        descriptors = socket.recv_fds(self._socket, 1, 1)[1]
        if not descriptors:
            raise EOFError
        return descriptors[0]

    def _read(self, size: int) -> bytearray:
        content = bytearray(size)
        rest = memoryview(content)
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return content


class _PlainUnpickler(pickle.Unpickler):
    """Refuses other classes, because unpickling one would import its module into this process."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy":
            raise pickle.UnpicklingError(f"{module}.{name} is not a built-in value.")
        return super().find_class(module, name)
