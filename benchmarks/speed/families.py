"""Times each family's training and embedding against `transformers`, on BANKING77.

Both sides train on the same rows: a few of the peer's length-grouped batches, from short to long.
Weft gets them shuffled, in the precision and with the micro-batches that a long run would choose.
"""

import functools
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from benchmarks.speed.inputs import banking77
from benchmarks.speed.rounds import Peer, Row, Side, alternate, clocked, compared, rate
from schemas.sections.model import Model
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.tasks import ClassifyOptions
from trainer.encoders import pretrained
from trainer.tasks.base import Context
from trainer.tasks.classify import Classify
from trainer.tasks.search.embedder import Embedder
from trainer.training.distribution.feed import WorkerBatch
from trainer.training.distribution.micro_batches import resolve_strands, set_threads
from trainer.training.optimization.precision_probe import fastest_precision
from trainer.training.step import Learner

BATCH, BATCHES, TEXTS, RATE, ROUNDS = 32, 4, 96, 2e-5, 3
_GROUPED = 48
"""The batches among which rows are sorted by length, about as many as `Trainer` sorts."""


def training(encoder: pretrained.Pretrained, rows: list[dict], hardware: Hardware) -> Side:
    counts = dict.fromkeys(sorted({row["label"] for row in rows}), 1)
    analysis: Any = SimpleNamespace(roles={"text", "label"}, counts=lambda _: counts)
    task = Classify(ClassifyOptions(), Context(Model(), analysis, encoder))
    learner = Learner(task, Train(precision=fastest_precision(encoder.config)), hardware)

    def share(rows: list[dict]) -> WorkerBatch:
        columns = {role: tf.constant([row[role] for row in rows]) for role in ("text", "label")}
        features = {**task.records(columns, tf.zeros([2], tf.int64)), "weight": tf.ones(BATCH)}
        parts = learner.feed.cut(features)
        return WorkerBatch(parts, [len(part["weight"]) for part in parts])

    rows = random.Random(0).sample(rows, len(rows))
    shares = [share(rows[first : first + BATCH]) for first in range(0, len(rows), BATCH)]
    return clocked(lambda: [learner.learn(own, step, RATE) for step, own in enumerate(shares)])


@functools.cache
def _embedder(name: str) -> Embedder:
    return Embedder(pretrained.find(name))


def embedding(name: str, texts: tuple[str, ...]) -> float:
    """Returns the seconds from raw texts to vectors, by the graph that an export has."""
    return clocked(functools.partial(_embedder(name).queries, texts))()


def family(title: str, name: str, folder: Path) -> list[Row]:
    # As in a pipeline, embedding has a process of its own, without training's limit on threads.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    texts = tuple(row["text"] for row in banking77(TEXTS, "test"))
    pool.submit(embedding, name, texts)
    encoder = pretrained.find(name)
    hardware = resolve_strands(Hardware(strands="auto"), Train(), encoder.config.hidden_size, 10**4)
    set_threads(hardware)
    ordered = sorted(banking77(_GROUPED * BATCH), key=lambda row: len(row["text"]))
    stride = _GROUPED // BATCHES * BATCH
    groups = [ordered[first : first + BATCH] for first in range(stride // 2, len(ordered), stride)]
    peer = Peer("family.py", encoder=name, groups=groups, texts=texts, rate=RATE)
    seconds = alternate(
        {
            "training": training(encoder, [row for rows in groups for row in rows], hardware),
            "embedding": lambda: pool.submit(embedding, name, texts).result(),
            "peer": peer,
            **{own: lambda own=own: peer.answers[own] for own in ("float32", "bfloat16")},
        },
        ROUNDS,
    )
    pool.shutdown()
    trained = {"Weft": seconds["training"], peer.answers["faster"]: seconds["peer"]}
    embedded = {own: seconds[own] for own in ("embedding", "float32", "bfloat16")}
    return [
        *compared(f"{title}, training", trained, rate(BATCH * BATCHES, "rows")),
        *compared(f"{title}, embedding", embedded, rate(TEXTS, "texts")),
    ]


multilingual_bert = functools.partial(
    family, "BERT, 250,037 pieces", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)
distilbert = functools.partial(family, "DistilBERT", "distilbert/distilbert-base-uncased")
roberta = functools.partial(family, "RoBERTa", "distilbert/distilroberta-base")
xlm_roberta = functools.partial(family, "XLM-RoBERTa", "FacebookAI/xlm-roberta-base")
mpnet = functools.partial(family, "MPNet", "sentence-transformers/all-mpnet-base-v2")
modernbert = functools.partial(family, "ModernBERT", "answerdotai/ModernBERT-base")
