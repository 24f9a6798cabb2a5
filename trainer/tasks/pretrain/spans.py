"""Cuts documents into the segments of records. Positions are token offsets in a whole batch."""

import bisect
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

SENTENCE_END = r"([.!?] |[。！？])"
"""A line break ends a sentence too."""


class Parts(NamedTuple):
    document: int
    start: int
    end: int
    second_start: int = 0
    second_end: int = 0
    is_random: bool = False
    """Whether the second part is from another document."""


@dataclass
class Batch:
    """The ascending start offsets of documents, sentences and words, each ending with the total."""

    documents: Sequence[int]
    sentences: Sequence[int]
    words: Sequence[int]

    def singles(self, room: int) -> Iterator[Parts]:
        """Yields segments of at most `room` tokens, which cover every token once."""
        for document, (start, stop) in enumerate(itertools.pairwise(self.documents)):
            while start < stop:
                end = self._end(start, stop, room)
                yield Parts(document, start, end)
                start = end

    def pairs(self, room: int, draw: random.Random) -> Iterator[Parts]:
        """Yields pairs whose second segment is the true continuation half of the time.

        A random segment fills the record or ends its document, as the true one would have, so that
        boundaries and lengths reveal little. The text that it displaces starts the next record.
        """
        extents = list(itertools.pairwise(self.documents))
        filled = [extent for extent in extents if extent[0] < extent[1]]
        for document, (start, stop) in enumerate(extents):
            own = bisect.bisect_left(filled, (start, stop))
            while start < stop:
                end = self._end(start, stop, room)
                edges = self.sentences if _inner(self.sentences, start, end) else self.words
                split = _pick(edges, start, end, draw)
                if split == start and end == stop and start > extents[document][0]:
                    break  # one last word, often a full stop
                if split > start and (len(filled) == 1 or draw.random() < 0.5):
                    yield Parts(document, start, split, split, end)
                    start = end
                    continue
                # A lone word cannot be split, so it always gets a random part.
                split = split if split > start else min(end, start + room - 1)
                if len(filled) == 1:
                    yield Parts(document, start, split)
                else:
                    first, last = filled[(own + draw.randrange(1, len(filled))) % len(filled)]
                    free = room - (split - start)
                    if end == stop:
                        second = self._ending(edges, max(first, last - free - 1), last, end - split)
                    else:
                        second = _pick(edges, first, last - free, draw)
                    second_end = self._end(second, last, free)
                    yield Parts(document, start, split, second, second_end, True)
                start = split

    def _ending(self, edges: Sequence[int], start: int, end: int, length: int) -> int:
        """Returns the boundary after `start` that is nearest to `length` tokens before `end`."""
        for places in (edges, self.words):
            if inner := _inner(places, start, end):
                later = bisect.bisect_left(places, end - length, inner[0], inner[-1])
                low, high = places[max(later - 1, inner[0])], places[later]
                return low if abs(end - length - low) <= abs(end - length - high) else high
        return start

    def _end(self, start: int, stop: int, room: int) -> int:
        """Returns a segment's end, which is between words unless one word fills all the room."""
        if stop - start <= room:
            return stop
        end = self.words[bisect.bisect_right(self.words, start + room) - 1]
        return end if end > start else start + room


def _inner(edges: Sequence[int], start: int, end: int) -> range:
    return range(bisect.bisect_right(edges, start), bisect.bisect_left(edges, end))


def _pick(edges: Sequence[int], start: int, end: int, draw: random.Random) -> int:
    """Returns a random boundary between `start` and `end`, or `start` if there is none."""
    inner = _inner(edges, start, end)
    return edges[draw.choice(inner)] if inner else start
