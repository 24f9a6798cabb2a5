"""Writes generated pairs of nested expressions into examples/data/, for `spinn`.

    .venv/bin/python examples/expressions.py

The expressions are like those of ListOps (Nangia and Bowman, 2018): `[MAX 2 [MIN 7 4 ] 1 ]` is 4.
A pair's label says whether the first value is less than the second, equal to it or greater. The
words alone decide the answer, so a model that ignores the parse is not short of information.
"""

import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

OPERATORS = {"[MAX": max, "[MIN": min, "[MED": statistics.median_low}
LABELS = ["less", "equal", "greater"]
SPLITS = {"train": 6000, "test": 1500}
_DEPTH = 4
_WORDS = range(12, 31)
_NESTING = 0.4
"""How likely an argument is to be an expression of its own, where the depth allows one."""


def expression(draw: random.Random, depth: int = _DEPTH) -> tuple[str, int]:
    """Returns the binary parse of an expression, and its value."""
    name = draw.choice(list(OPERATORS))
    parse, values = name, []
    for _ in range(3 if name == "[MED" else draw.randint(2, 3)):
        if depth > 1 and draw.random() < _NESTING:
            argument, value = expression(draw, depth - 1)
        else:
            argument = str(value := draw.randrange(10))
        parse = f"( {parse} {argument} )"
        values.append(value)
    return f"( {parse} ] )", OPERATORS[name](values)


def pairs(split: str, count: int) -> Iterator[dict[str, str]]:
    """Yields rows with each label in turn."""
    draw = random.Random(split)
    drawn = iter(lambda: expression(draw), None)
    fitting = (own for own in drawn if own[0].count("(") + 1 in _WORDS)
    for number in range(count):
        label = LABELS[number % len(LABELS)]
        for (text, first), (pair, second) in zip(fitting, fitting, strict=True):
            if label == LABELS[1 + (first > second) - (first < second)]:
                yield {"text": text, "text_pair": pair, "label": label}
                break


def main() -> None:
    folder = Path(__file__).parent / "data"
    folder.mkdir(exist_ok=True)
    for split, count in SPLITS.items():
        lines = (f"{json.dumps(row)}\n" for row in pairs(split, count))
        (folder / f"expressions_{split}.jsonl").write_text("".join(lines))
    print(f"Wrote the expressions to {folder}.")


if __name__ == "__main__":
    main()
