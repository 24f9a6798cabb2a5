"""Sends `weft serve` legal requests that are large or slow, and measures what they cost the others.

    .venv/bin/python -m benchmarks.serving_loads serving/banking77 [--engine onnx] [LOAD ...]

Each load gets a new server on loopback. Meanwhile, one more client keeps sending a short text
and a status request. The memory is the peak above that of the idle server.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import shlex
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import psutil

from benchmarks.serving import server
from components.serving.limits import REQUEST_BYTES

ENGLISH = "I was charged twice for the same payment, and my new card has still not arrived. "
LONGEST_SECONDS = 200


class Client:
    def __init__(self, http: aiohttp.ClientSession, shown: dict[str, str]) -> None:
        self.http, self.url = http, f"{shown['REST']}:predict"
        self.sample = json.loads(shlex.split(shown["Try"])[-1])
        self.signatures = shown["Signatures"].split(", ")

    def body(self, text: object, rows: int = 1, **fields: str) -> bytes:
        """Returns the sample request with `text` as its first input, by name."""
        [row] = self.sample["instances"]
        instances = [row | {min(row): text}] * rows
        return json.dumps(self.sample | fields | {"instances": instances}).encode()

    async def post(self, body: bytes) -> int:
        async def pieces():
            for start in range(0, len(body), 1 << 18):
                yield body[start : start + (1 << 18)]

        headers = {"Content-Length": str(len(body))}
        async with self.http.post(self.url, data=pieces(), headers=headers) as response:
            while await response.content.readany():
                pass
            return response.status

    async def stall(self, body: bytes) -> int:
        """Sends all of a request but its last byte, and waits for the server to give up."""
        url = urlsplit(self.url)
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        with contextlib.closing(writer):
            head = f"POST {url.path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write(head.encode())
            for start in range(0, len(body) - 1, 1 << 16):
                writer.write(body[start : min(start + (1 << 16), len(body) - 1)])
                await writer.drain()
            return int((await reader.readline()).split()[1])


def filled(unit: str) -> str:
    return unit * ((REQUEST_BYTES - 1000) // len(unit))


def times(count: int, send: Callable[[bytes], Awaitable[int]], body: bytes) -> list[Awaitable[int]]:
    return [send(body) for _ in range(count)]


def explanation(own: Client, rows: int) -> list[Awaitable[int]]:
    body = own.body("Where is my new card?", rows, signature_name="explain_integrated")
    return times("explain_integrated" in own.signatures, own.post, body)


LOADS: dict[str, Callable[[Client], list[Awaitable[int]]]] = {
    "english": lambda own: times(16, own.post, own.body(filled(ENGLISH))),
    "marks": lambda own: times(16, own.post, own.body(filled("!"))),
    "one_word": lambda own: times(16, own.post, own.body(filled("a"))),
    "empty_strings": lambda own: times(20, own.post, own.body([""] * (REQUEST_BYTES // 4 - 99))),
    "stalled": lambda own: times(300, own.stall, own.body(filled("a"))),
    "first_explanation": lambda own: explanation(own, 1),
    "explanation": lambda own: explanation(own, 64),
    "classes": lambda own: times(6, own.post, own.body(ENGLISH, 1024)),
}


def many_classes(base: Path) -> Path:
    """Saves a stand-in for a classifier of 3,000 labels: it has the outputs, and no encoder."""
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def answer(text: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = tf.random.normal([tf.size(text), 3000])
        return {"logits": logits, "probabilities": tf.nn.softmax(logits)}

    tf.saved_model.save(tf.Module(), str(base / "1"), answer)
    return base


async def measure(shown: dict[str, str], names: list[str]) -> None:
    process = psutil.Process(int(shown["pid"]))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        client = Client(http, shown)
        small = client.body("Where is my card?")

        async def status() -> int:
            async with http.get(shown["REST"]) as response:
                return response.status

        async def worst(ask: Callable[[], Awaitable[int]], load: asyncio.Future) -> float:
            longest = 0.0
            while not load.done():
                started = time.perf_counter()
                if (code := await ask()) != 200:
                    raise SystemExit(f"A small request got the status {code}.")
                longest = max(longest, time.perf_counter() - started)
                await asyncio.sleep(0.05)
            return longest

        await client.post(small)
        idle = process.memory_info().rss
        for name in names:
            if not (requests := LOADS[name](client)):
                continue
            # This resets the kernel's record of the process's peak memory.
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
            started = time.perf_counter()
            load = asyncio.ensure_future(
                asyncio.wait_for(asyncio.gather(*requests), LONGEST_SECONDS)
            )
            waits = await asyncio.gather(
                worst(lambda: client.post(small), load), worst(status, load)
            )
            codes = sorted(collections.Counter(await load).items())
            peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            cells = [
                name,
                ", ".join(f"{count} × {code}" for code, count in codes),
                f"{time.perf_counter() - started:.1f} s",
                f"+{(int(peak) * 1024 - idle) / 1e6:,.0f} MB",
                *(f"{wait:.2f} s" for wait in waits),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a local folder of versions")
    parser.add_argument("loads", nargs="*", help=f"some of: {', '.join(LOADS)}")
    parser.add_argument("--engine", default="tensorflow")
    options = parser.parse_intermixed_args()
    if unknown := set(options.loads) - set(LOADS):
        parser.error(f"no such load: {', '.join(sorted(unknown))}")
    names = options.loads or list(LOADS)
    print("| Load | Answers | All done in | Memory | Slowest small request | Slowest status |")
    print("|---|---|---|---|---|---|")
    for name in (own for own in names if own not in ("classes", "first_explanation")):
        # A signature's first request also has its graph optimised, so it is timed apart.
        first = ["first_explanation"] * (name == "explanation")
        with server(options.folder, f"--engine={options.engine}") as shown:
            asyncio.run(measure(shown, [*first, name]))
    if "classes" in names:
        with tempfile.TemporaryDirectory() as scratch, server(many_classes(Path(scratch))) as shown:
            asyncio.run(measure(shown, ["classes"]))


if __name__ == "__main__":
    main()
