"""The `weft serve` command."""

import asyncio
import gc
import json
import os
import pkgutil
import shlex
import signal
import socket
import time
from typing import Annotated, TextIO
from urllib.parse import quote

import typer

from components.serving.ports import address_of, listen
from pipeline.local import logs
from pipeline.local.terminal import Paths, console
from schemas.errors import InputError, Problem, unknown
from schemas.sections.base import is_uri

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="The folder of versions. It names the model.")
    ],
    rest_port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free port.")
    ] = 8501,
    grpc_port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free port.")
    ] = 8500,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 is every interface. There is no login.")
    ] = "127.0.0.1",
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="What runs the model: tensorflow or onnx.")
    ] = "tensorflow",
) -> None:
    """Answer TensorFlow Serving's REST and gRPC requests from the newest version."""
    base = folder.rstrip("/") if is_uri(folder) else os.path.abspath(folder)
    if not is_uri(base) and not os.path.isdir(base):
        raise InputError(Problem("is no folder. Name the one that `weft run` pushed to.", folder))
    if rest_port == grpc_port != 0:
        message = f"REST and gRPC cannot share port {rest_port}. Change --rest-port or --grpc-port."
        raise InputError(Problem(message))
    with (
        listen(host, rest_port, "--rest-port") as rest,
        listen(host, grpc_port, "--grpc-port") as rpc,
        logs.redirected(os.devnull) as (stdout, stderr),
    ):
        asyncio.run(_serve(base, engine, rest, rpc, stdout, stderr))


async def _serve(
    base: str, engine: str, rest: socket.socket, rpc: socket.socket, stdout: TextIO, stderr: TextIO
) -> None:
    paths, events = Paths(), console(stderr)

    def report(message: str) -> None:
        events.print(f"{time.strftime('%H:%M:%S')} {paths.short(message)}")

    report(f"Loading {base}")
    from components.serving.engines import LOADERS
    from components.serving.sample import sample_body
    from components.serving.server import serving
    from components.serving.watcher import Watcher

    if engine not in LOADERS:
        raise InputError(Problem(unknown("engine", engine, LOADERS)))
    pkgutil.resolve_name(LOADERS[engine])
    # Otherwise each full collection walks all of the engine's modules while requests wait.
    gc.freeze()
    watcher = Watcher(base, os.path.basename(base), report, engine)
    # Escaped in full, so that neither the shell nor curl reads anything into the name.
    url = f"http://{address_of(rest)}/v1/models/{quote(watcher.name, safe='')}"
    target = address_of(rpc)
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    async with serving(watcher, rest, rpc):
        for number in _SIGNALS:
            loop.add_signal_handler(number, stop.set)
        local = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        curl = ["curl", f"{local}:predict", "-d", json.dumps(sample_body(watcher.current))]
        lines = {
            "Serving": f"{watcher.name}, version {watcher.current.number}. Ctrl-C stops it.",
            "Signatures": ", ".join(watcher.current.signatures),
            "REST": url,
            "gRPC": target,
            "Try": shlex.join(curl),
        }
        console(stdout).print("\n".join(f"{key:12}{value}" for key, value in lines.items()))
        await stop.wait()
        # A second signal ends the process without waiting for anything.
        for number in _SIGNALS:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
    report("Stopped.")
