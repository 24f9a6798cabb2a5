"""Times one query over a large index through `weft serve`, beside sentence-transformers and FAISS.

    make peers && .venv-peers/bin/pip install -r benchmarks/peers/search.txt
    WEFT_DATA=... .venv/bin/python benchmarks/search.py FOLDER [--windows 100000] [--no-peer]

The passages are SciFact's, repeated under new ids, and the queries are its claims. The passages'
vectors are random, since a search takes as long with any. FOLDER keeps the version for the next
call. Weft's time includes HTTP, BM25 and the passages' texts; the peer returns row numbers.
"""

import argparse
import gzip
import http.client
import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import time
import urllib.parse
from pathlib import Path

import numpy as np
from runs import ROOT
from serving import server

from schemas.sections.model import DEFAULT_ENCODER
from trainer.environment import set_defaults

QUERIES, ROUNDS = 60, 5


def scifact(name: str) -> list[dict]:
    path = Path(os.environ["WEFT_DATA"], "scifact", name)
    with (gzip.open if name.endswith(".gz") else open)(path, "rt") as lines:
        return list(map(json.loads, lines))


def build(folder: Path, windows: int) -> None:
    """Writes a version of that many windows, and their vectors for the peer."""
    import pyarrow as pa

    from components.search.index import arrays, passages
    from components.search.index.source import RetrieverSource
    from schemas.artifacts.index import IndexDescription
    from schemas.sections.data import FileLayout
    from schemas.sections.model import Model
    from schemas.tasks import RetrieveOptions
    from trainer.export.saved_model import export
    from trainer.tasks.search.index.ranking import Index
    from trainer.tasks.search.index.task import IndexedRetrieve

    model = Model(max_length=256, explain=False)
    retriever = RetrieverSource.of(RetrieveOptions(index=True), model, DEFAULT_ENCODER).load()
    texts = ((row["_id"], f"{row['title']} {row['text']}") for row in scifact("corpus.jsonl.gz"))
    once = passages.with_terms(passages.cut(texts, retriever), "english").drop(["tokens"])
    table = pa.concat_tables([once] * (windows // len(once) + 1)).slice(0, windows)
    ids = np.cumsum(table["window"].to_numpy() == 0) - 1
    table = table.set_column(0, "id", pa.array(ids.astype(str)))
    vectors = np.random.default_rng(0).standard_normal((windows, 384), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    np.save(folder / "vectors.npy", vectors)
    np.save(folder / "owners.npy", ids)

    started = time.perf_counter()
    index = Index(arrays.corpus_arrays(table) | {"vectors": vectors}, "english")
    described = IndexDescription(
        documents=index.documents,
        windows=windows,
        corpus="",
        encoder="",
        stemming="english",
        dense_weight=0.5,
        top_k=10,
    )
    task = IndexedRetrieve(retriever.task, index, described, None)
    export(task, retriever.network, FileLayout(), str(folder / "index/1"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Arranged and exported in {time.perf_counter() - started:.0f} s, with {peak:.1f} GB.")


def ask(url: str, bodies: list[dict]) -> tuple[float, list[dict]]:
    """Returns the median seconds of a request, and the answers."""
    address = urllib.parse.urlsplit(url)
    connection, times, answers = http.client.HTTPConnection(address.netloc), [], []
    for body in bodies:
        started = time.perf_counter()
        connection.request("POST", f"{address.path}:predict", json.dumps(body))
        answers.append(json.load(connection.getresponse())["predictions"][0])
        times.append(time.perf_counter() - started)
    return statistics.median(times), answers


def compare(url: str, folder: Path, queries: list[str], bodies: list[dict]) -> None:
    line = [ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers/faiss_search.py"]
    given = {"model": DEFAULT_ENCODER, "vectors": str(folder / "vectors.npy"), "queries": queries}
    rounds = []
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        for _ in range(ROUNDS):
            print(json.dumps(given), file=peer.stdin, flush=True)
            theirs, rows = json.loads(peer.stdout.readline())
            rounds.append((ask(url, bodies)[0], theirs))
    ours, theirs = 1000 * np.median(rounds, 0)
    ratios = [a / b for a, b in rounds]
    print(f"Weft {ours:.1f} ms, the peer {theirs:.1f} ms: {statistics.median(ratios):.2f} times")
    print(f"({min(ratios):.2f} to {max(ratios):.2f} over {ROUNDS} rounds)")

    dense = {"top_k": 1, "dense_weight": 1, "rerank_depth": 0}
    asked = [
        {"signature_name": "search_with", "instances": [{"query": q, **dense}]} for q in queries
    ]
    owners, pairs = np.load(folder / "owners.npy"), zip(ask(url, asked)[1], rows, strict=True)
    same = sum(own["ids"] == [str(owners[best[0]])] for own, best in pairs)
    print(f"By vectors alone, {same} of {len(queries)} queries have FAISS's first hit.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--windows", type=int, default=100_000)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    set_defaults()
    folder = options.folder.resolve() / str(options.windows)
    if not (folder / "index/1/assets.extra/encoder.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        process = multiprocessing.Process(target=build, args=(folder, options.windows))
        process.start()
        process.join()
    sizes = [path.stat().st_size / 1e6 for path in (folder / "index").rglob("*")]
    graph = (folder / "index/1/saved_model.pb").stat().st_size / 1e6
    print(f"{options.windows:,} windows take {sum(sizes):,.0f} MB, of which the graph {graph:.0f}.")
    queries = [row["text"] for row in scifact("queries.jsonl")[:QUERIES]]
    bodies = [{"signature_name": "search", "instances": [{"query": own}]} for own in queries]
    with server(folder / "index") as shown:
        ask(shown["REST"], bodies[:5])
        if options.no_peer:
            print(f"Weft {1000 * ask(shown['REST'], bodies)[0]:.1f} ms")
        else:
            compare(shown["REST"], folder, queries, bodies)


if __name__ == "__main__":
    main()
