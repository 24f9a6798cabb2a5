"""Measures each kind of tokenizer: its share of inference, its growth, and its start-up.

    WEFT_DATA=... python -m benchmarks.tokenizing [MODEL...]

The encoders have their published sizes and random weights, which take as long as trained ones.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from trainer.environment import set_defaults

set_defaults()

import tensorflow as tf  # noqa: E402

from benchmarks.speed.inputs import MINILM, abstracts, banking77  # noqa: E402
from benchmarks.speed.rounds import clocked  # noqa: E402
from trainer.encoders import pretrained  # noqa: E402
from trainer.encoders.chunks import in_chunks  # noqa: E402
from trainer.encoders.pooling import PooledEncoder  # noqa: E402
from trainer.layers.noise import Noise  # noqa: E402
from trainer.tokenizers import sequences  # noqa: E402
from trainer.tokenizers.tokenizer import Tokenizer  # noqa: E402

MODELS = (
    MINILM,
    "distilbert/distilroberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
LENGTH = 256
TEXTS = tf.TensorSpec([None], tf.string)


def traced(function: Callable[[tf.Tensor], Any]) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(TEXTS)


def shares(tokenize: Any, embed: Any, requests: Sequence[Sequence[str]]) -> str:
    """Returns the median time of tokenising a request, and its share of answering it."""
    tensors = list(map(tf.constant, requests))
    embed(tensors[0])
    own, whole = (
        statistics.median(clocked(lambda work=work, rows=rows: work(rows))() for rows in tensors)
        for work in (tokenize, embed)
    )
    return f"{1000 * own:.2f} ms, {own / whole:.1%}"


def one_word(tokenize: Any, size: int) -> float:
    """Returns the seconds for the slower of a word of random letters and one of a single letter."""
    words = ["".join(random.Random(0).choices("etaoinshr", k=size)), "a" * size]
    return max(clocked(lambda word=word: tokenize(tf.constant([word])))() for word in words)


def measure(name: str) -> list[str]:
    encoder = pretrained.find(name, fetch_weights=False)
    started = time.perf_counter()
    tokenizer = Tokenizer(encoder.vocabulary)
    tokenize = traced(lambda texts: tokenizer(texts).ids.values)
    tokenize(tf.constant([""]))
    start_up = time.perf_counter() - started
    network = PooledEncoder(encoder.config, "mean")

    def vectors(texts: tf.Tensor) -> tf.Tensor:
        inputs = sequences.join(tokenizer, [tokenizer(texts).ids], LENGTH)
        width = encoder.config.hidden_size
        return in_chunks(lambda packed: network(packed, noise=Noise()), inputs, width)

    embed, short = traced(vectors), [row["text"] for row in banking77(160)]
    long = list(abstracts().values())[:12]
    requests = (
        [[text] for text in short[:60]],
        [short[first : first + 32] for first in range(0, len(short), 32)],
        [long[first : first + 4] for first in range(0, len(long), 4)],
    )
    return [
        f"{name.split('/')[-1]} ({encoder.vocabulary.kind.replace('_', ' ')})",
        *(shares(tokenize, embed, own) for own in requests),
        ", ".join(f"{one_word(tokenize, size):.2f} s" for size in (250_000, 1_000_000)),
        f"{start_up:.1f} s",
    ]


def main() -> None:
    titles = ["One short text", "32 short texts", "4 abstracts", "A word of 0.25 and 1 MB"]
    print("| Encoder", *titles, "Start-up |", sep=" | ")
    print("|---" * 6 + "|")
    for name in sys.argv[1:] or MODELS:
        print("|", " | ".join(measure(name)), "|", flush=True)


if __name__ == "__main__":
    main()
