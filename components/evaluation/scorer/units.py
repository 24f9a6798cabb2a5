"""How an export did on one row or query, and shards of those in a `scores` artefact."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from schemas.errors import listing
from trainer.io import record_io
from trainer.metrics.marks import Marks
from trainer.metrics.ranking import Hit, RankingMetrics, best_first

_SPLIT = "eval"
_SHOWN = 400


class Unit(NamedTuple):
    id: str
    cells: dict[str, str]
    inputs: dict[str, str]
    """The beginning of each input."""
    length: int
    """The number of characters in the whole inputs."""
    observation: np.ndarray
    merit: float
    correct: bool | None
    expected: str
    answered: str
    digests: Sequence[int] = ()
    """The digests by which the unit can be found among the training rows."""
    random_order: Sequence[float] = ()
    """For a query: the observation that a random order of its documents would have."""
    marks: Marks | None = None
    """For a task that answers with spans: how they compare with the true ones."""


def shown(texts: Mapping[str, str]) -> tuple[dict[str, str], int]:
    """Returns a unit's `inputs` and `length`."""
    heads = {role: text[:_SHOWN] + "…" * (len(text) > _SHOWN) for role, text in texts.items()}
    return heads, sum(map(len, texts.values()))


def ranking_unit(
    query: str,
    cells: dict[str, str],
    texts: Mapping[str, str],
    metrics: RankingMetrics,
    hits: Sequence[Hit],
    grades: Mapping[str, float],
    names: Mapping[str, str] | None = None,
    corpus: tuple[int, int] | None = None,
) -> Unit:
    """Returns the unit of a query whose documents were ranked as `hits`.

    `names` say how to show the documents, if not by their ids. If the hits are only the best of a
    corpus, `corpus` has its size and the depth of the search.
    """
    ranked, relevant = [key for _, key in best_first(hits, len(hits))], metrics.relevant(grades)
    first = next((rank for rank, key in enumerate(ranked, 1) if key in relevant), None)
    found = f"first relevant at rank {first}" if first else "no relevant document ranked"
    top, expected = ([names[k] if names else k for k in keys] for keys in (ranked[:1], relevant))
    answered = found if first == 1 or not top else f"{top[0]} on top, {found}"
    (inputs, length), observation = shown(texts), metrics.of_query(hits, grades)
    result = (1 / first if first else 0.0, first == 1, listing(expected), answered)
    ordered = list(grades.values()) if corpus else [grades[key] for key in ranked if key in grades]
    chance = metrics.of_random_order(ordered, grades, *(corpus or (len(hits), len(hits))))
    return Unit(query, cells, inputs, length, observation, *result, random_order=chance.tolist())


def write_units(artefact: str, name: str, units: Iterable[Unit]) -> None:
    lines = (json.dumps(unit, default=lambda value: value.tolist()).encode() for unit in units)
    record_io.write_shard(artefact, _SPLIT, name, lines)


def read_units(path: str) -> Iterator[Unit]:
    for batch in record_io.read_shards(path).batch(256).as_numpy_iterator():
        for unit in (Unit(*json.loads(line)) for line in batch):
            marks = unit.marks and Marks(*unit.marks)
            yield unit._replace(observation=np.array(unit.observation), marks=marks)


def unit_shards(artefact: str) -> list[str]:
    return record_io.list_shards(record_io.split_folder(artefact, _SPLIT))


def read_pairs(candidate: str, baseline: str | None) -> Iterator[tuple[Unit, Unit | None]]:
    """Both shards come from one shard of examples, so they hold the same units in one order."""
    if baseline is None:
        return ((unit, None) for unit in read_units(candidate))
    return zip(read_units(candidate), read_units(baseline), strict=True)
