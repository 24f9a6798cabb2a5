"""Compares the rows a second of `weft serve` with FastAPI around a `transformers` pipeline.

    .venv-peers/bin/pip install -r benchmarks/peers/serving.txt
    WEFT_DATA=... .venv/bin/python -m benchmarks.serving_peer serving/banking77

Sixteen clients each send one BANKING77 test text at a time, over loopback and on the server's own
cores. The peer gets the same encoder, by `weft checkpoint convert`. A head on mean pooling does not
convert, so the peer then has a random one, which takes the same time. A version with an ONNX model
is timed on both engines.
"""

import argparse
import asyncio
import contextlib
import csv
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp

from benchmarks.serving import server
from benchmarks.speed.rounds import PEER_PYTHON, PEERS, alternate, clocked, command, compared, rate
from components.versions.store import find_export

CLIENTS, ROWS, ROUNDS = 16, 800, 3


async def classify(url: str, texts: list[str]) -> None:
    waiting = iter(texts)

    async def client(http: aiohttp.ClientSession) -> None:
        for text in waiting:
            async with http.post(url, json={"instances": [text]}) as response:
                assert (await response.json())["predictions"][0]["label"]

    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await asyncio.gather(*(client(http) for _ in range(CLIENTS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a classifier's folder of versions")
    parser.add_argument("--peer-python", default=PEER_PYTHON)
    options = parser.parse_args()
    folder, manifest = find_export(str(options.folder))
    with open(Path(os.environ["WEFT_DATA"], "banking77/test.csv"), encoding="utf-8") as file:
        texts = random.Random(0).sample([row["text"] for row in csv.DictReader(file)], ROWS)

    with contextlib.ExitStack() as stack:
        weights = Path(stack.enter_context(tempfile.TemporaryDirectory()), "weights")
        command(Path(sys.executable).with_name("weft"), "checkpoint", "convert", folder, weights)
        line = [options.peer_python, PEERS / "fastapi_app.py", weights]
        peer = stack.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        stack.callback(peer.terminate)
        engines = ["tensorflow", *["onnx"] * bool(manifest.onnx)]
        urls = {
            own: stack.enter_context(server(options.folder, f"--engine={own}"))["REST"] + ":predict"
            for own in engines
        }
        port = int(peer.stdout.readline())
        peers = {f"FastAPI, {own}": f"http://127.0.0.1:{port}/{own}" for own in ("threads", "loop")}
        seconds = alternate(
            {
                name: clocked(lambda url=url: asyncio.run(classify(url, texts)))
                for name, url in (urls | peers).items()
            },
            ROUNDS,
        )
    for engine in engines:
        sides = {name: seconds[name] for name in (engine, *peers)}
        print(*compared(f"16 clients, {engine}", sides, rate(ROWS, "rows")), sep="\n")


if __name__ == "__main__":
    main()
