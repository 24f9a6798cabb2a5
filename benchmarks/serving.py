"""Load-tests `weft serve` over loopback, before, during and after a change of version.

    .venv/bin/python benchmarks/serving.py serving/banking77 --texts texts.txt [--protocol grpc]

It serves a copy of the folder's highest version, and later publishes a second copy, so the folder
stays as it is. Each client sends its next request when it has an answer. The clients run in this
process, on the same cores as the server. It exits with 1 if a request failed.
"""

import argparse
import asyncio
import collections
import contextlib
import itertools
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import aiohttp
import grpc
import numpy as np

from components.serving.warmup import predict_request
from components.versions import store

NAME = "model"
LOAD_SECONDS = 300
Columns = dict[str, list[Any]]


@contextlib.contextmanager
def server(base: Path, *flags: str) -> Iterator[dict[str, str]]:
    """Starts `weft serve`, and yields the lines that it printed, keyed by their first word."""
    line = [Path(sys.executable).with_name("weft"), "serve", base, "--rest-port=0", "--grpc-port=0"]
    with subprocess.Popen([*line, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            shown = {"pid": str(process.pid)}
            for printed in process.stdout or ():
                key, value = printed.strip().split(maxsplit=1)
                shown[key] = value
                if key == "Try":
                    break
            else:
                sys.exit("The server did not start.")
            yield shown
        finally:
            process.terminate()


def requests(sample: dict[str, Any], texts: list[str], rows: int) -> Iterator[Columns]:
    """Yields requests made from the sample row, with its strings replaced by `texts` in order."""
    supply = itertools.cycle(texts)
    while True:
        yield {
            role: [next(supply) if texts and isinstance(value, str) else value for _ in range(rows)]
            for role, value in sample.items()
        }


@contextlib.asynccontextmanager
async def client(
    protocol: str, shown: dict[str, str]
) -> AsyncIterator[Callable[[Columns], Awaitable[None]]]:
    from tensorflow_serving.apis import prediction_service_pb2_grpc

    async with (
        aiohttp.ClientSession(raise_for_status=True) as http,
        grpc.aio.insecure_channel(shown["gRPC"], [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

        async def over_rest(columns: Columns) -> None:
            async with http.post(f"{shown['REST']}:predict", json={"inputs": columns}) as response:
                await response.read()

        async def over_grpc(columns: Columns) -> None:
            await stub.Predict(predict_request(NAME, "", columns))

        yield over_rest if protocol == "rest" else over_grpc


async def in_service(url: str) -> None:
    async with aiohttp.ClientSession() as http:
        while True:
            async with http.get(f"{url}/metadata") as response:
                if response.ok:
                    return
            await asyncio.sleep(0.1)


async def measure(options: argparse.Namespace, shown: dict[str, str], staged: Path) -> int:
    """Prints a line for each phase, and returns the number of failed requests."""
    [sample] = json.loads(shlex.split(shown["Try"])[-1])["instances"]
    texts = options.texts.read_text(encoding="utf-8").splitlines() if options.texts else []
    supply = requests(sample, texts, options.rows)
    phase: str | None = "start"
    latencies: dict[str | None, list[float]] = collections.defaultdict(list)
    failures: dict[str | None, list[Exception]] = collections.defaultdict(list)

    async def keep_asking() -> None:
        async with client(options.protocol, shown) as ask:
            while sent_in := phase:
                began = time.perf_counter()
                try:
                    await ask(next(supply))
                except (aiohttp.ClientError, grpc.RpcError, asyncio.TimeoutError) as error:
                    failures[sent_in].append(error)
                latencies[sent_in].append(1000 * (time.perf_counter() - began))

    async def swap() -> None:
        staged.rename(staged.with_name("2"))
        await asyncio.wait_for(in_service(f"{shown['REST']}/versions/2"), LOAD_SECONDS)

    def hold() -> Awaitable[None]:
        return asyncio.sleep(options.seconds)

    clients = asyncio.gather(*(keep_asking() for _ in range(options.clients)))
    await asyncio.sleep(1)
    seconds = {}
    for phase, wait in (("before", hold), ("swap", swap), ("after", hold)):
        began = time.perf_counter()
        await wait()
        seconds[phase] = time.perf_counter() - began
    phase = None
    await clients

    heads = ("seconds", "requests", "failed", "rows/s", "p50 ms", "p99 ms", "max ms")
    print(" " * 6 + "".join(f"{head:>10}" for head in heads))
    for name, spent in seconds.items():
        count, failed = len(latencies[name]), len(failures[name])
        spread = np.percentile(latencies[name] or [np.nan], [50, 99, 100])
        rate = (count - failed) * options.rows / spent
        figures = "".join(f"{figure:10.1f}" for figure in (rate, *spread))
        print(f"{name:6}{spent:10.1f}{count:10}{failed:10}{figures}")
    errors = [error for found in failures.values() for error in found]
    if errors:
        print(f"{len(errors)} requests failed. The first: {errors[0]}")
    return len(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="a local folder of versions")
    parser.add_argument("--texts", type=Path, help="a file with one text a line")
    parser.add_argument("--protocol", choices=["rest", "grpc"], default="rest")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rows", type=int, default=1, help="in each request")
    parser.add_argument("--seconds", type=float, default=20, help="before the swap, and after it")
    options = parser.parse_args()
    if not (export := store.in_service(options.folder)):
        parser.error(f"{options.folder} holds no version")
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, NAME)
        shutil.copytree(export, base / "1")
        staged = shutil.copytree(export, base / ".staged")
        with server(base) as shown:
            failed = asyncio.run(measure(options, shown, staged))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
