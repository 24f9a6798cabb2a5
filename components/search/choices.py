"""Chooses the documents that a query is trained or validated with, and groups them into lists."""

import bisect
import itertools
import math
import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from components.search.stores import Corpus, Query
from schemas.tasks.search import Negatives, SearchOptions

VALIDATION_SIDE = 10
"""A validation list has at most this many relevant documents, and as many others."""
_SPARE = 4

Item = TypeVar("Item")


class Wanted(NamedTuple):
    """A document to fetch, identified by its id or, if it is random, by its index in the shard."""

    shard: int
    document: str | int


class Choice(NamedTuple):
    """The documents that were chosen for one query."""

    judged: list[str]
    mined: list[str]
    drawn: list[Wanted]
    """Random documents, to replace mined ones that are missing or duplicate a relevant text."""
    negatives: int
    """How many of `mined` and `drawn` to keep."""


def relevant(query: Query, options: SearchOptions) -> list[str]:
    """Returns the ids of the documents that any split judges relevant to the query."""
    grades = itertools.chain(query.grades.items(), query.elsewhere.items())
    return list(dict.fromkeys(name for name, grade in grades if grade >= options.relevant_from))


def choose(query: Query, split: str, options: SearchOptions, corpus: Corpus) -> Choice:
    """Chooses a query's judged documents and negatives, reproducibly for its id and split."""
    draw = random.Random(f"{split} {query.id}")
    grades = query.grades
    good = [name for name in grades if grades[name] >= options.relevant_from]
    bad = [name for name in grades if grades[name] < options.relevant_from]
    excluded = {*grades, *relevant(query, options)}

    if split == "validation":
        ranks = {name: rank for rank, (_, name) in enumerate(query.candidates)}
        good = sorted(good, key=lambda name: -grades[name])[:VALIDATION_SIDE]
        bad = sorted(bad, key=lambda name: ranks.get(name, math.inf))[:VALIDATION_SIDE]
        count = VALIDATION_SIDE - len(bad)
        mined = [name for name in ranks if name not in excluded]
    else:
        negatives = options.negatives or options.default_negatives
        count = negatives.count * len(good) if options.negatives or not bad else 0
        mined = [name for name in _pool(query, good, negatives) if name not in excluded]
        draw.shuffle(mined)
    if not count:
        return Choice(good + bad, [], [], 0)
    # Draw enough that `count` remain after the judged and mined documents are removed.
    draws = 0 if len(mined) >= count + _SPARE else count + len(excluded) + _SPARE
    return Choice(good + bad, mined[: count + _SPARE], _draw(corpus, draws, draw), count)


def _pool(query: Query, good: Sequence[str], negatives: Negatives) -> list[str]:
    if negatives.source == "random":
        return []
    first, last = negatives.ranks
    # A relevant document that is missing from a run file scored at most what its last entry did.
    floor = query.candidates[-1][0] if query.candidates else -math.inf
    known = [query.scores.get(name, floor) for name in good]
    ceiling = min(known) - negatives.margin if known and negatives.margin is not None else math.inf
    return [name for score, name in query.candidates[first - 1 : last] if score <= ceiling]


def _draw(corpus: Corpus, count: int, draw: random.Random) -> list[Wanted]:
    starts = [0, *itertools.accumulate(corpus.sizes)]
    places = draw.sample(range(starts[-1]), min(count, starts[-1]))
    shards = [bisect.bisect_right(starts, place) - 1 for place in places]
    return [Wanted(shard, at - starts[shard]) for shard, at in zip(shards, places, strict=True)]


def split_into_lists(
    good: Sequence[Item], bad: Sequence[Item], size: int, anchored: bool
) -> list[list[Item]]:
    """Distributes the relevant (`good`) and other documents evenly over lists of up to `size`.

    If `anchored`, every list has a relevant document, even if those must then be repeated.
    """
    count = math.ceil((len(good) + len(bad)) / size)
    if anchored and len(good) < count:
        count = math.ceil(len(bad) / (size - 1)) if good else 0
        good = list(itertools.islice(itertools.cycle(good), count))
    documents = [*good, *bad]
    return [documents[first::count] for first in range(count)]
