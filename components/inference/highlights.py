"""Finds the words of a passage that match a query, and the part of it that is worth showing."""

import bisect
import re
from collections.abc import Sequence

import tensorflow as tf

from schemas.artifacts.index import Stemming
from schemas.writing_systems import UNSPACED
from trainer.tasks.search.index.terms import terms

Span = tuple[int, int]
# BM25's terms treat Korean like the scripts without spaces.
_UNSPACED = UNSPACED + "\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+")
_SENTENCE_START = re.compile(r"(?<=\n)|(?<=[.!?] )|(?<=[。！？])")

Match = tuple[int, int, bytes]
"""A word's span, and its term."""


def matches(query: str, passages: Sequence[str], stemming: Stemming) -> list[list[Match]]:
    """Returns the words of each passage that have one of the query's terms, as BM25 makes them."""
    words = [list(_WORD.finditer(passage)) for passage in passages]
    distinct = sorted({word[0] for own in words for word in own})
    texts = tf.constant([query.encode(errors="replace"), *distinct])
    asked, *found = terms(texts, stemming).to_list()
    shared = {word: own[0] for word, own in zip(distinct, found, strict=True) if {*own} & {*asked}}
    return [[(*w.span(), shared[w[0]]) for w in own if w[0] in shared] for own in words]


def excerpt(passage: str, found: Sequence[Match], length: int) -> Span:
    """Returns the span of about `length` characters that has the most of the query's terms.

    It starts with a sentence, unless the words that match are far into a long one.
    """
    if len(passage) <= length:
        return 0, len(passage)
    sentences = [0, *(own.start() for own in _SENTENCE_START.finditer(passage))]

    def start_for(place: int) -> int:
        start = sentences[bisect.bisect_right(sentences, place) - 1]
        if place - start < length // 2:
            return start
        return passage.find(" ", place - length // 4, place) + 1 or place

    def merit(start: int) -> tuple[int, int]:
        inside = [term for low, high, term in found if start <= low and high <= start + length]
        return len(set(inside)), len(inside)

    start = max([start_for(low) for low, _, _ in found] or [0], key=merit)
    if (end := start + length) >= len(passage):
        return start, len(passage)
    space = passage.rfind(" ", end - length // 4, end + 1)
    return start, end if space < 0 else space
