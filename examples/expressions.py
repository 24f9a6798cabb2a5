"""Writes generated pairs of nested expressions into examples/data/, for `spinn`.

    .venv/bin/python examples/expressions.py

The expressions are like those of ListOps (Nangia and Bowman, 2018), in prefix notation and with the
values 0 to 2. `not x` is 2 - x, so `max 0 not min 2 1` is 1. A pair's label says whether the first
value is less than the second, equal to it or greater. The words alone decide the answer, so a
model that ignores the parse is not short of information.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path

HIGHEST = 2
OPERATORS = {"max": max, "min": min}
LABELS = ["less", "equal", "greater"]
SPLITS = {"train": 3000, "test": 1500}
_WORDS = {"train": (1, 14), "test": (9, 14)}
"""Training starts from single values, and the test has only long expressions."""
_NEGATION = 0.35


def expression(draw: random.Random, words: int) -> tuple[str, int]:
    """Returns the binary parse of an expression with so many words, and its value."""
    if words == 1:
        return str(value := draw.randint(0, HIGHEST)), value
    if words == 2 or draw.random() < _NEGATION:
        parse, value = expression(draw, words - 1)
        return f"( not {parse} )", HIGHEST - value
    name, share = draw.choice(list(OPERATORS)), draw.randint(1, words - 2)
    (left, first), (right, second) = expression(draw, share), expression(draw, words - 1 - share)
    return f"( ( {name} {left} ) {right} )", OPERATORS[name](first, second)


def pairs(split: str, count: int) -> Iterator[dict[str, str]]:
    """Yields rows whose labels are about equally common."""
    draw = random.Random(split)
    for _ in range(count):
        (text, first), (pair, second) = (
            expression(draw, draw.randint(*_WORDS[split])) for _ in range(2)
        )
        label = LABELS[1 + (first > second) - (first < second)]
        yield {"text": text, "text_pair": pair, "label": label}


def main() -> None:
    folder = Path(__file__).parent / "data"
    folder.mkdir(exist_ok=True)
    for split, count in SPLITS.items():
        lines = (f"{json.dumps(row)}\n" for row in pairs(split, count))
        (folder / f"expressions_{split}.jsonl").write_text("".join(lines))
    print(f"Wrote the expressions to {folder}.")


if __name__ == "__main__":
    main()
