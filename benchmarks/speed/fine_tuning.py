"""Times fine-tuning through `weft run`, with no key that bears on speed, against `transformers`.

Both have the same encoder, rows, dropout, clipping and AdamW. Weft's time also includes reading,
shuffling and packing its records.
"""

import itertools
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import tensorflow as tf
from tokenizers import Tokenizer

from benchmarks.runs import WEFT
from benchmarks.speed.inputs import MINILM, abstracts, banking77, write_spec
from benchmarks.speed.rounds import Peer, Row, Side, alternate, clocked, command, compared, rate
from trainer.encoders import pretrained

BERT_BASE = "google-bert/bert-base-uncased"
BATCH, RATE, LENGTH = 32, 2e-5, 128
PRECISIONS = ("float32", "bfloat16")


def peer(encoder: str, rows: list[dict], precision: str) -> Peer:
    job = {"encoder": encoder, "batch": BATCH, "rate": RATE, "precision": precision}
    return Peer("train.py", rows=rows, **job)


def peers_precision(encoder: str, rows: list[dict]) -> str:
    """Returns the precision in which `transformers` is faster on its second pass over `rows`."""

    def seconds(precision: str) -> float:
        side = peer(encoder, rows, precision)
        _, second = side(), side()
        side.close()
        print(f"transformers in {precision}: {len(rows) / second:.1f} rows/s", file=sys.stderr)
        return second

    return min(PRECISIONS, key=seconds)


class Ours:
    """Runs one epoch with `weft run` at each call, and returns the seconds of its steps."""

    def __init__(self, folder: Path, encoder: str, rows: list[dict], pooling: str) -> None:
        model = {"encoder": encoder, "max_length": LENGTH, "pooling": pooling, "explain": False}
        spec = {"task": "classify", "model": model, "train": {"epochs": 1, "learning_rate": RATE}}
        self._folder, self._path = folder, write_spec(folder, rows, **spec)
        self.precision, self.later_seconds = "", []

    def __call__(self) -> float:
        shutil.rmtree(self._folder / ".weft", ignore_errors=True)
        line = WEFT, "run", self._path, "--json", "--no-push"
        result = json.loads(command(*line, allowed=(0, 3)))
        self.precision = result["train"]["precision"]
        # The first step also traces. This is the time of an epoch at the pace of the others.
        ends = _step_ends(result["artifacts"]["model_run"])
        self.later_seconds.append(np.diff(ends).mean() * len(ends))
        return result["train"]["seconds"]


def _step_ends(model_run: str) -> list[float]:
    [path] = Path(model_run, "train").glob("events.*")
    events = tf.compat.v1.train.summary_iterator(str(path))
    return [e.wall_time for e in events if any(own.tag == "loss" for own in e.summary.value)]


def useful_flops(encoder: str, rows: list[dict]) -> float:
    """Returns the FLOPs of an epoch's matrix products, if every layer reads every real token."""
    config, tokenizer = pretrained.find(encoder).config, Tokenizer.from_pretrained(encoder)
    tokenizer.no_padding()
    lengths = np.array([len(own) for own in tokenizer.encode_batch([row["text"] for row in rows])])
    hidden = config.hidden_size
    dense = 4 * hidden**2 + 2 * hidden * config.intermediate_size
    # A multiplication and an addition, once forward and twice backward.
    return 6.0 * config.num_hidden_layers * (dense * lengths + 2 * hidden * lengths**2).sum()


def at_peak(flops: float, precision: str) -> Side:
    """Returns a function that estimates the time for `flops`, with a large product on each core."""
    cores = joblib.cpu_count()
    squares = [tf.cast(tf.random.normal([2048, 2048]), precision)] * cores
    pool = ThreadPoolExecutor(cores)
    products = clocked(lambda: list(pool.map(tf.matmul, squares, squares)))
    return lambda: flops * min(products() for _ in range(5)) / (cores * 2 * 2048**3)


def _rows(work: str, ours: Ours, peers: dict[str, Side], count: int, rounds: int) -> list[Row]:
    seconds = alternate({"Weft": ours, **peers}, rounds, warm_up=False)
    later, show = seconds | {"Weft": ours.later_seconds}, rate(count, "rows")
    [first, *_] = compared(f"The same over {count // BATCH} steps, tracing included", seconds, show)
    return [*compared(f"{work}, in {ours.precision}", later, show), first]


def fine_tuning(folder: Path) -> list[Row]:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    rows = banking77(100 * BATCH)
    precision, flops = peers_precision(MINILM, rows[: 10 * BATCH]), useful_flops(MINILM, rows)
    peers = {
        f"`transformers` in {precision}": peer(MINILM, rows, precision),
        **{f"the machine's limit in {own}": at_peak(flops, own) for own in PRECISIONS},
    }
    return _rows("Fine-tuning", Ours(folder, MINILM, rows, "mean"), peers, len(rows), rounds=2)


def bert_base(folder: Path) -> list[Row]:
    """Times BERT-base on abstracts that fill all 128 tokens, so neither side has any padding."""
    texts = itertools.islice(
        (t for t in abstracts().values() if len(t.split()) > LENGTH), 14 * BATCH
    )
    rows = [{"text": text, "label": "ab"[number % 2]} for number, text in enumerate(texts)]
    precision = peers_precision(BERT_BASE, rows[:BATCH])
    peers = {f"`transformers` in {precision}": peer(BERT_BASE, rows, precision)}
    work = "Fine-tuning BERT-base on 128 tokens"
    return _rows(work, Ours(folder, BERT_BASE, rows, "pooler"), peers, len(rows), rounds=1)
