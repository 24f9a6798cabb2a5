"""Times an export's float32 inference on raw text. In bulk, a peer's outputs must match."""

import csv
import json
import statistics
from pathlib import Path

import numpy as np

from benchmarks.speed.inputs import MINILM, abstracts, banking77, data_path, write_spec
from benchmarks.speed.rounds import Peer, Row, Side, alternate, clocked, compared, rate
from components.serving.session import Session
from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from trainer.io.exported import Exported, batches

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ITEMS, LENGTH, ROUNDS = 128, 256, 3


def published(folder: Path, rows: list[dict], task: object, **model: object) -> str:
    """Exports an encoder without training it, and returns the export's folder."""
    path = write_spec(folder, rows, task=task, model=model, train={"epochs": 0})
    return str(Path(run_spec(SpecFile(path)).folders["model"], "Format-Serving"))


def judged_pairs() -> list[dict]:
    with data_path("scifact/queries.jsonl").open() as file:
        queries = {row["_id"]: row["text"] for row in map(json.loads, file)}
    with data_path("scifact/qrels/train.tsv").open() as file:
        pairs = list(csv.reader(file, delimiter="\t"))[1 : ITEMS + 1]
    documents = abstracts()
    return [{"query": queries[q], "document": documents[d], "label": 1} for q, d, _ in pairs]


def in_bulk(work: str, ours, items: list, encoder: str) -> list[Row]:
    answers = []

    def answer() -> None:
        answers[:] = map(ours, batches(items))

    peers = {
        engine: Peer("infer.py", engine=engine, encoder=encoder, items=items, length=LENGTH)
        for engine in ("sentence-transformers", "ONNX Runtime")
    }
    seconds = alternate({"Weft": clocked(answer), **peers}, ROUNDS)
    for engine, peer in peers.items():
        np.testing.assert_allclose(np.concatenate(answers), peer.answers, 0, 1e-3, err_msg=engine)
    return compared(work, seconds, rate(len(items), "texts"))


def embedding(folder: Path) -> list[Row]:
    task = {"type": "retrieve", "max_windows": 1}
    export = Exported(
        published(folder, judged_pairs()[:8], task, encoder=MINILM, max_length=LENGTH)
    )

    def vectors(texts: list[str]) -> np.ndarray:
        return export.answer({"document": texts}, "document_vectors")["vector"]

    return in_bulk("Embedding SciFact", vectors, list(abstracts().values())[:ITEMS], MINILM)


def reranking(folder: Path) -> list[Row]:
    rows, task = judged_pairs(), {"type": "rerank", "combine": "first"}
    # The training data must have a negative, although no training step runs.
    few = [*rows[:8], {**rows[0], "document": rows[-1]["document"], "label": 0}]
    export = Exported(published(folder, few, task, encoder=CROSS_ENCODER, max_length=LENGTH))

    def scores(pairs: list[tuple[str, str]]) -> np.ndarray:
        queries, documents = zip(*pairs, strict=True)
        return export.answer({"query": queries, "document": documents})["score"]

    pairs = [(row["query"], row["document"]) for row in rows]
    return in_bulk("Reranking its pairs", scores, pairs, CROSS_ENCODER)


def served(export: str, texts: list[str], batch: int = 1) -> Side:
    """Returns a function that measures median latency in a session, as a server runs it."""
    session = Session(export)
    requests = np.array(texts, object).reshape(-1, batch)
    return lambda: statistics.median(
        clocked(lambda rows=rows: session.run("serving_default", {"text": rows}))()
        for rows in requests
    )


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms"


def latency(folder: Path) -> list[Row]:
    rows = banking77(1000)
    texts, labels = [row["text"] for row in rows[:ITEMS]], len({row["label"] for row in rows})
    sides = {
        "Weft": served(published(folder, rows, "classify", encoder=MINILM), texts),
        "`transformers`": Peer(
            "infer.py", engine="transformers", encoder=MINILM, items=texts, labels=labels
        ),
    }
    return compared("One short text", alternate(sides, 9), milliseconds)
