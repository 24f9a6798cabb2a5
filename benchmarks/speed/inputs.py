"""The data and specs that several speed benchmarks share."""

import csv
import gzip
import json
import os
import random
from pathlib import Path
from typing import Any

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"


def data_path(name: str) -> Path:
    return Path(os.environ["WEFT_DATA"], name)


def banking77(count: int, split: str = "train") -> list[dict[str, str]]:
    with data_path(f"banking77/{split}.csv").open(newline="") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), count)
    return [{"text": row["text"], "label": row["category"]} for row in rows]


def abstracts() -> dict[str, str]:
    with gzip.open(data_path("scifact/corpus.jsonl.gz"), "rt") as file:
        return {row["_id"]: row["text"] for row in map(json.loads, file)}


def write_spec(folder: Path, rows: list[dict], **spec: Any) -> str:
    """Writes a spec that trains on `rows` and evaluates on four of them, and returns its path."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, split_rows in (("rows", rows), ("eval", rows[:4])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in split_rows))
    data = {"train": "rows.jsonl", "eval": "eval.jsonl", "validation": 0}
    (folder / "spec.yaml").write_text(json.dumps({"name": "speed", "data": data, **spec}))
    return str(folder / "spec.yaml")
