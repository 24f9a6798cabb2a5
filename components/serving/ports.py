"""Binds the server's ports. It needs no TensorFlow, so a port in use is reported at once."""

import errno
import os
import socket

from schemas.errors import InputError, Problem, quote


def listen(host: str, port: int, option: str) -> socket.socket:
    """Returns a listening socket. Port 0 picks any free port.

    `option` is the command-line flag that sets the port, which error messages suggest.
    """
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        message = f"{quote(host)} is no address. Give --host one such as 127.0.0.1 or 0.0.0.0."
        raise InputError(Problem(message)) from None
    # If the name resolves to both kinds of address, prefer IPv4, which every container has.
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    try:
        return socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = f"Port {port} is taken. Stop what uses it, or choose another with {option}."
        else:
            cause = os.strerror(error.errno) if error.errno else error
            message = f"Cannot listen on {host}, port {port}: {cause}. Change --host or {option}."
        raise InputError(Problem(message)) from None


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"[{host}]:{port}" if listener.family == socket.AF_INET6 else f"{host}:{port}"
