"""Writes the derived and synthetic data that some examples need into examples/data/.

WEFT_DATA=... .venv/bin/python examples/prepare.py
"""

import base64
import csv
import json
import os
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

OUT = Path(__file__).parent / "data"
NOISE = 0.3
COLOURS = ["red", "blue", "green", "black", "white", "yellow", "pink", "brown", "grey", "purple"]
THINGS = ["shoe", "lamp", "chair", "bottle", "dress", "watch", "bag", "hat", "cup", "table"]
THINGS += ["shirt", "ring", "phone", "sofa", "ball", "pen", "clock", "belt", "coat", "bowl"]

Sentences = list[tuple[str, int]]


def write(name: str, rows: Iterable[dict]) -> None:
    table = list(rows)
    with open(OUT / name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)


def sentences(data: Path, site: str) -> dict[str, Sentences]:
    """Returns a site's distinct sentences by split, with a quarter in the test split."""
    text = (data / f"sentiment_sentences/{site}_labelled.txt").read_text("utf-8")
    labels = dict(line.rsplit("\t", 1) for line in text.strip().split("\n"))
    rows = [(sentence.strip(), int(label)) for sentence, label in labels.items()]
    random.Random(site).shuffle(rows)
    return {"test": rows[: len(rows) // 4], "train": rows[len(rows) // 4 :]}


def noisy(rows: Sentences, draw: random.Random) -> Iterator[dict]:
    """Yields the rows, some with their words replaced by random ones and their label kept."""
    words = [word for text, _ in rows for word in text.split()]
    for text, label in rows:
        is_noise = draw.random() < NOISE
        shown = " ".join(draw.choices(words, k=len(text.split()))) if is_noise else text
        yield {"text": shown, "label": label, "is_noise": int(is_noise)}


def both(phones: Sentences, restaurants: Sentences, draw: random.Random) -> Iterator[dict]:
    for phone, first in phones * 4:
        restaurant, second = draw.choice(restaurants)
        labels = {"label": first & second, "phone_label": first, "restaurant_label": second}
        yield {"phone": phone, "restaurant": restaurant, **labels}


def product_classes(data: Path) -> Iterator[dict]:
    def table(name: str) -> list[dict]:
        lines = (data / "kdd2020_multimodal" / name).read_text("utf-8").splitlines()
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))

    names = [row["category_name"] for row in table("multimodal_labels.txt")]
    for row in table("train_1000_no_features.tsv"):
        classes = np.unique(np.frombuffer(base64.b64decode(row["class_labels"]), "<i8"))
        yield {"text": row["query"], "label": "|".join(names[number] for number in classes)}


def products(count: int) -> Iterator[dict]:
    """Yields synthetic products, in each of which one region's features encode the query."""
    draw = np.random.default_rng(1)
    vectors = {word: draw.normal(size=64) for word in COLOURS + THINGS}
    for number in range(count):
        words, regions = [draw.choice(COLOURS), draw.choice(THINGS)], draw.integers(1, 4)
        features = draw.normal(size=(regions, 64)) / 2
        features[draw.integers(regions)] += sum(vectors[word] for word in words)
        corners = draw.integers(0, 50, (regions, 4)) + np.array([0, 0, 50, 50])
        yield {
            "product_id": number,
            "query": " ".join(words),
            "image_h": 100,
            "image_w": 100,
            "boxes": corners.tolist(),
            "class_labels": ["others"] * regions,
            "features": features.round(3).tolist(),
        }


def main() -> None:
    data, draw = Path(os.environ["WEFT_DATA"]), random.Random(0)
    OUT.mkdir(exist_ok=True)
    phones, films, restaurants = (sentences(data, s) for s in ("amazon_cells", "imdb", "yelp"))
    for split in ("train", "test"):
        write(f"noisy_{split}.csv", noisy(phones[split] + films[split] + restaurants[split], draw))
        write(f"both_{split}.csv", both(phones[split], restaurants[split], draw))
    write("product_classes.csv", product_classes(data))
    (OUT / "products.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in products(2000)))
    print(f"Wrote the examples' data to {OUT}.")


if __name__ == "__main__":
    main()
