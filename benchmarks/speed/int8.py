"""Times the engine onnx with int8 models, on raw text."""

import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.inference import CROSS_ENCODER, ITEMS, LENGTH, judged_pairs, milliseconds
from benchmarks.speed.inputs import MINILM, abstracts, banking77, write_spec
from benchmarks.speed.rounds import Peer, Row, Side, alternate, clocked, command, compared, rate
from trainer.io.row_batches import batches
from trainer.onnx_engine.model import OnnxModel

SHORT_TEXTS, ROUNDS = 384, 3
PLAIN = "ONNX Runtime, int8"
WEFT = Path(sys.executable).with_name("weft")
CLOCK = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
"""On one thread, CPU time is what an idle machine would show. The peers do the same."""


def timed(work) -> Side:
    def side() -> float:
        started = CLOCK()
        work()
        return CLOCK() - started

    return side


def pushed(folder: Path, rows: list[dict], task: object, **model: object) -> str:
    """Pushes an encoder with an int8 model, without training it. Returns the version's folder."""
    export, model = {"onnx": "int8", "max_drop": 1}, {"explain": False, **model}
    command(
        WEFT,
        "run",
        write_spec(folder, rows, task=task, model=model, train={"epochs": 0}, export=export),
    )
    return str(max((folder / "serving/speed").glob("[0-9]*"), key=lambda own: int(own.name)))


def in_bulk(work: str, ours, items: list, float_engine: str, **job) -> list[Row]:
    """Times all items. Where all sides have one network, it prints how far int8 is from float32."""
    answers = []

    def answer() -> None:
        answers[:] = map(ours, batches(items))

    peers = {
        engine: Peer("infer.py", engine=engine, items=items, length=LENGTH, **job)
        for engine in (float_engine, PLAIN)
    }
    seconds = alternate({"Weft": timed(answer), **peers}, ROUNDS)
    exact = np.array(peers[float_engine].answers)
    for name, found in {"Weft": np.concatenate(answers), PLAIN: peers[PLAIN].answers}.items():
        if "labels" not in job:
            error = np.linalg.norm(found - exact) / np.linalg.norm(exact)
            print(f"{work}: the relative error of {name} is {error:.3f}", file=sys.stderr)
            assert name == PLAIN or error < 0.2, "Weft computes something else"
    return compared(work, seconds, rate(len(items), "texts"))


def classifier(folder: Path) -> tuple[str, list[str], int]:
    """Returns a version with the network that `transformers` has, some texts, and its labels."""
    rows = banking77(1000)
    version = pushed(folder.with_name("int8"), rows, "classify", encoder=MINILM, pooling="pooler")
    return version, [row["text"] for row in rows], len({row["label"] for row in rows})


def int8_classifying(folder: Path) -> list[Row]:
    version, texts, labels = classifier(folder)
    model = OnnxModel(version)

    def probabilities(some: list[str]) -> np.ndarray:
        return model.answer({"text": some})["probabilities"]

    job = {"encoder": MINILM, "labels": labels}
    return in_bulk("Classifying BANKING77", probabilities, texts[:SHORT_TEXTS], "PyTorch", **job)


def int8_embedding(folder: Path) -> list[Row]:
    task = {"type": "retrieve", "max_windows": 1}
    model = OnnxModel(pushed(folder, judged_pairs()[:8], task, encoder=MINILM, max_length=LENGTH))

    def vectors(texts: list[str]) -> np.ndarray:
        return model.answer({"document": texts}, "document_vectors")["vector"]

    texts = list(abstracts().values())[: ITEMS // 4]
    return in_bulk("Embedding SciFact", vectors, texts, "sentence-transformers", encoder=MINILM)


def int8_reranking(folder: Path) -> list[Row]:
    rows, task = judged_pairs()[: ITEMS // 2], {"type": "rerank", "combine": "first"}
    # The training data must have a negative, although no training step runs.
    few = [*rows[:8], {**rows[0], "document": rows[-1]["document"], "label": 0}]
    model = OnnxModel(pushed(folder, few, task, encoder=CROSS_ENCODER, max_length=LENGTH))

    def scores(pairs: list[tuple[str, str]]) -> np.ndarray:
        queries, documents = zip(*pairs, strict=True)
        return model.answer({"query": queries, "document": documents})["score"]

    pairs = [(row["query"], row["document"]) for row in rows[: ITEMS // 4]]
    return in_bulk(
        "Reranking its pairs", scores, pairs, "sentence-transformers", encoder=CROSS_ENCODER
    )


def int8_latency(folder: Path) -> list[Row]:
    version, texts, labels = classifier(folder)
    model, texts = OnnxModel(version), texts[:ITEMS]

    def median() -> float:
        return statistics.median(timed(lambda t=t: model.answer({"text": [t]}))() for t in texts)

    peer = Peer("infer.py", engine="transformers", encoder=MINILM, items=texts, labels=labels)
    sides = {"Weft": median, "`transformers`": peer}
    return compared("One short text", alternate(sides, 5), milliseconds)


def int8_start(folder: Path) -> list[Row]:
    version, texts, _ = classifier(folder)
    (file := Path(version).parents[2] / "one.txt").write_text(texts[0])
    sides = {
        f"`--engine {engine}`": clocked(
            lambda engine=engine: command(WEFT, "predict", version, file, "--engine", engine)
        )
        for engine in ("onnx", "tensorflow")
    }
    return compared("`weft predict` of one row", alternate(sides, ROUNDS), "{:.2f} s".format)
