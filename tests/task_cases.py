"""Each task's options and toy rows, with every optional role. A new task adds its own."""

import base64
import random
import re
from typing import NamedTuple

import numpy as np

from tests import toy

LABELS = sorted(toy.TOPICS)
OWN_FOLDER = str(toy.ROOT / "examples/own_task")


class Case(NamedTuple):
    task: dict
    rows: list


def _paired(make):
    rows = zip(toy.rows(90), toy.rows(90, 1), strict=True)
    return [
        {**row, "weight": 1 + n % 2, **make(n, row, other)} for n, (row, other) in enumerate(rows)
    ]


def _numbers(seed, *shape):
    return np.random.default_rng(seed).uniform(1, 50, shape).round(2)


def _packed(values, kind):
    return base64.b64encode(np.asarray(values, kind).tobytes()).decode()


def _views(number, row, other):
    return {"text2": other["text"], "text2_pair": row["text"][::-1]}


def _claim(number, row, other):
    pieces = [other["text"], "", "the cat"][: number % 4]
    return {"claim": row["text"], "evidences": [{"evidence": text} for text in pieces]}


def _vectors(number, row, other):
    pieces = number % 4
    mask = [[1, random.Random(number).randint(0, 1)]] * pieces
    return {"claim": row["text"], "vectors": _numbers(number, pieces, 2, 5).tolist(), "mask": mask}


def _product(number, row, other):
    """Even rows are as in the KDD Cup's files, and odd ones plain JSON."""
    count = 1 + number % 3
    arrays = {"boxes": _numbers(number, count, 4), "features": _numbers(number + 99, count, 6)}
    spelled = {k: v.tolist() if number % 2 else _packed(v, "<f4") for k, v in arrays.items()}
    classes = [row["label"]] * count if number % 2 else _packed(range(count), "<i8")
    ids = {"query_id": f"q{number}", "product_id": f"p{number}", "label": 1, "num_boxes": count}
    sides = {"image_h": 50, "image_w": 60}
    return {"query": row["text"], "class_labels": classes, **spelled, **ids, **sides}


def _parses(number, row, other):
    return {"text": toy.parse(row["text"], number), "text_pair": toy.parse(other["text"], number)}


def _customer(number, row, other):
    """Some lack a number or a category."""
    age = "?" if number % 9 == 2 else 20 + 10 * LABELS.index(row["label"]) + number % 7
    pet = other["label"] * (number % 11 != 1)
    return {
        "Age (years)": age,
        "size": len(row["text"]),
        "pet": pet,
        "cost": 3 * number,
        "n": -number,
    }


def _entities(number, row, other):
    """Even rows have spans of characters, and odd ones a tag for each word."""
    words, topic = (
        f"{row['text']} {other['text']}".split(),
        {w: t for t in LABELS for w in toy.TOPICS[t]},
    )
    if number % 2:
        return {"text": words, "label": [f"B-{topic[w]}" if w in topic else "O" for w in words]}
    found = re.finditer("|".join(topic), text := " ".join(words))
    return {"text": text, "label": [[*own.span(), topic[own[0]]] for own in found]}


def _question(number, row, other):
    """The answer is the context's word of the topic that the question names, if it has one."""
    context = f"{other['text']} {row['text']}"
    found = [word for word in context.split() if word in toy.TOPICS[LABELS[number % 3]]]
    return {"question": toy.TOPICS[LABELS[number % 3]][0], "context": context, "answer": found}


_TABLE = {
    "type": "tabular",
    "numbers": ["Age (years)", "size"],
    "categories": ["pet"],
    "buckets": 4,
}
_SHARDED = {"type": "seq2seq", "hidden": 8, "heads": 2, "layers": 1, "vocabulary": 60, "beam": 2}
CASES = {
    "classify": Case({}, _paired(lambda n, row, other: {"text_pair": other["text"]})),
    "multi_label": Case(
        {"type": "classify", "multi_label": True, "class_weights": "balanced"},
        _paired(lambda n, row, other: {"label": [row["label"], other["label"]][: n % 3]}),
    ),
    "regress": Case({}, _paired(lambda n, row, other: {"label": 100 * len(row["text"])})),
    "domain_adapt": Case(
        {"unlabelled": "b"},
        _paired(lambda n, row, _: {"domain": "abc"[n % 3], "label": row["label"] * (n % 7 > 0)}),
    ),
    "confidence": Case({}, _paired(_views)),
    "two_factor": Case({}, _paired(lambda n, *rows: {**_views(n, *rows), "label": n % 3 == 0})),
    "evidence": Case({"max_pieces": 3}, _paired(_claim)),
    "stored_evidence": Case(
        {"type": "evidence", "vector_shape": [2, 5], "max_pieces": 2, "hidden": 32, "layers": 1},
        _paired(_vectors),
    ),
    "multimodal": Case(
        {"feature_size": 6, "class_names": ["cat", "red dog"], "negatives": "overlap"},
        _paired(_product),
    ),
    "tag": Case({}, _paired(_entities)),
    "answer": Case({}, _paired(_question)),
    "own": Case(
        {"type": "counts:Counts", "module_folder": OWN_FOLDER, "unit": 10},
        _paired(lambda n, row, other: {"size": n, "label": n % 4}),
    ),
    "rerank": Case({}, list(toy.search_rows(40))),
    "retrieve": Case({}, list(toy.search_rows(40))),
    "pretrain": Case({}, [{"text": text.replace("is", "[MASK]", 1)} for text in toy.documents(60)]),
    "lstm_lm": Case(
        {"embedding": 8, "cells": 12, "unroll": 4, "samples": 6, "shards": 2},
        [{"text": text} for text in toy.documents(60)],
    ),
    "rnn_classify": Case({"embedding": 8, "hidden": 8, "layers": 2}, _paired(lambda *_: {})),
    "spinn": Case({"embedding": 8, "hidden": 6, "tracker": 4, "classifier": 8}, _paired(_parses)),
    "seq2seq": Case(
        _SHARDED, _paired(lambda n, row, other: {"source": row["text"], "target": other["text"]})
    ),
    "decoder_only": Case({**_SHARDED, "decoder_only": True}, _paired(lambda *_: {})),
    "tabular": Case(
        {**_TABLE, "crosses": [["pet", "size"]], "cross_buckets": 50, "hidden": [8]},
        _paired(_customer),
    ),
    "one_column": Case(
        {"type": "tabular", "numbers": ["size"], "targets": ["n"]}, _paired(_customer)
    ),
    "tabular_targets": Case({**_TABLE, "targets": ["cost", "n"]}, _paired(_customer)),
}
CASES = {name: Case({"type": name, **task}, rows) for name, (task, rows) in CASES.items()}
