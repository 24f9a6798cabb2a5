"""The `weft serve` command."""

import asyncio
import gc
import json
import os
import shlex
import signal
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, TextIO
from urllib.parse import quote

import typer

from components.serving.ports import address_of, listen
from pipeline.cli.arguments import Engine
from pipeline.local import logs
from pipeline.local.terminal import Paths, console
from schemas.errors import InputError, Problem, unknown
from schemas.sections.base import is_uri
from trainer.io.stores.connections import WAIT_VARIABLE

if TYPE_CHECKING:
    import socket

    from components.serving.monitoring.monitor import Monitor
    from components.serving.service import Models
    from components.serving.watcher import Watcher

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RECORD_SHARE, _RECORD_MB = 0.1, 256


def serve(
    folder: Annotated[
        str,
        typer.Argument(
            metavar="DIR", help="The folder of versions, which names the model, or a models.config."
        ),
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
    engine: Engine = "tensorflow",
    access_log: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Log each request, without its text. - is stderr."),
    ] = None,
    record: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Keep a sample of the texts and answers, for weft drift."),
    ] = None,
    record_share: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help=f"The share of rows to keep. By default {_RECORD_SHARE}."
        ),
    ] = None,
    record_mb: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"The record's largest size. By default {_RECORD_MB}."
        ),
    ] = None,
) -> None:
    """Answer TensorFlow Serving's REST and gRPC requests from the newest version."""
    base = folder.rstrip("/") if is_uri(folder) else os.path.abspath(folder)
    is_config = base.endswith(".config") if is_uri(base) else os.path.isfile(base)
    if not (is_uri(base) or is_config or os.path.isdir(base)):
        message = "is no folder. Name the one that `weft run` pushed to, or a models.config."
        raise InputError(Problem(message, folder))
    if rest_port == grpc_port != 0:
        message = f"REST and gRPC cannot share port {rest_port}. Change --rest-port or --grpc-port."
        raise InputError(Problem(message))
    _check_record(record, record_share, record_mb)
    # The server looks again each second, and should say at once that its store is gone.
    os.environ.setdefault(WAIT_VARIABLE, "0")
    with (
        listen(host, rest_port, "--rest-port") as rest,
        listen(host, grpc_port, "--grpc-port") as rpc,
        logs.redirected(os.devnull) as (stdout, stderr),
    ):
        from components.serving.loaders import LOADERS
        from components.serving.model_set import ModelSet
        from components.serving.monitoring import access_log as access
        from components.serving.monitoring.monitor import Monitor
        from components.serving.monitoring.recorder import Recorder
        from components.serving.watcher import Watcher

        if (engine := engine.lower()) not in LOADERS:
            raise InputError(Problem(unknown("engine", engine, LOADERS)))
        report, share, size = (
            _reporter(stderr),
            record_share or _RECORD_SHARE,
            record_mb or _RECORD_MB,
        )
        recorder = Recorder(record, share, size * 10**6) if record else None
        # These paths now lead to where TensorFlow's messages are dropped.
        stream = {"-": stderr, "/dev/stderr": stderr, "/dev/stdout": stdout}.get(access_log or "")
        log: access.AccessLog | None = console(stream).print if stream else None
        log = log or (access.to_file(access_log) if access_log else None)
        models: Models = (
            ModelSet(base, report, engine)
            if is_config
            else Watcher(base, os.path.basename(base), report, engine)
        )
        kept = f"{share * 100:g}% of the rows, with their text, in {record}, up to {size:,} MB"
        report(f"Loading {base}")
        LOADERS[engine]()
        # Otherwise each full collection walks all of the engine's modules while requests wait.
        gc.freeze()
        notes = [("Record", kept)] if recorder else []
        asyncio.run(_serve(models, rest, rpc, Monitor(report, log, recorder), notes, stdout))
        report("Stopped.")


def _check_record(record: str | None, share: float | None, size: int | None) -> None:
    if not record and (share, size) != (None, None):
        raise InputError(Problem("--record-share and --record-mb need --record DIR."))
    if record and is_uri(record):
        raise InputError(Problem("is no local folder. Give --record one, or mount it.", record))
    if share is not None and not 0 < share <= 1:
        raise InputError(
            Problem(f"should be above 0 and at most 1. Got {share:g}.", "--record-share")
        )


def _reporter(stderr: TextIO) -> Callable[[str], None]:
    paths, events = Paths(), console(stderr)
    return lambda message: events.print(f"{time.strftime('%H:%M:%S')} {paths.short(message)}")


async def _serve(
    models: "Models",
    rest: "socket.socket",
    rpc: "socket.socket",
    monitor: "Monitor",
    notes: list[tuple[str, str]],
    stdout: TextIO,
) -> None:
    from components.serving.monitoring.metrics import PATH
    from components.serving.sample import sample_body
    from components.serving.server import serving

    root, target = f"http://{address_of(rest)}", address_of(rpc)
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    async with serving(models, rest, rpc, monitor):
        for number in _SIGNALS:
            loop.add_signal_handler(number, stop.set)
        lines, urls = [], []
        for watcher in models.watchers:
            # Escaped in full, so that neither the shell nor curl reads anything into the name.
            urls.append(f"{root}/v1/models/{quote(watcher.name, safe='')}")
            hint = " Ctrl-C stops it." * (len(urls) == 1)
            lines += [
                ("Serving", f"{watcher.name}, {_versions(watcher)}.{hint}"),
                ("Signatures", ", ".join(watcher.current.signatures)),
                ("REST", urls[-1]),
            ]
        local = urls[0].replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        body = json.dumps(sample_body(models.watchers[0].current))
        curl = shlex.join(["curl", f"{local}:predict", "-d", body])
        lines += [("gRPC", target), ("Metrics", root + PATH), *notes, ("Try", curl)]
        console(stdout).print("\n".join(f"{key:12}{value}" for key, value in lines))
        await stop.wait()
        # A second signal ends the process without waiting for anything.
        for number in _SIGNALS:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)


def _versions(watcher: "Watcher") -> str:
    """Names the versions in service with their labels, as in "versions 1 (stable), 2"."""
    shown = []
    for number in sorted(watcher.versions):
        labels = sorted(label for label, own in watcher.policy.labels.items() if own == number)
        shown.append(f"{number} ({', '.join(labels)})" if labels else str(number))
    return f"version{'s' * (len(shown) > 1)} {', '.join(shown)}"
