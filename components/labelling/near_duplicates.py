"""Finds the held-out rows that nearly repeat a training row, without comparing all pairs."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np

LEAST_LIKENESS = 0.9
"""The share of their characters that two texts must have in common, in order."""
_LEAST_COSINE = 0.85
_COMPARED_LENGTH = 600
_LEAF_ROWS = 4096
_TREES = 4


def near_duplicates(
    texts: Sequence[str], vectors: np.ndarray, is_held_out: np.ndarray
) -> dict[int, int]:
    """Returns, for each held-out row that has one, the number of its twin among the other rows.

    A twin is the same text, or else the nearest vector if its text is alike. Beyond a few thousand
    rows, random projection trees choose which vectors are compared, so a few twins are missed.

    Args:
        texts: Each row's `plain_text`.
        vectors: Each row's vector, of unit length.
        is_held_out: Whether each row is held out.
    """
    nearest, cosines = np.zeros(len(texts), int), np.zeros(len(texts), np.float32)
    draw = np.random.default_rng(0)
    for _ in range(_TREES if len(texts) > _LEAF_ROWS else 1):
        for leaf in _leaves(vectors, np.arange(len(texts)), draw):
            held, others = leaf[is_held_out[leaf]], leaf[~is_held_out[leaf]]
            if len(held) and len(others):
                products = vectors[held] @ vectors[others].T
                is_nearer = products.max(1) > cosines[held]
                nearest[held[is_nearer]] = others[products.argmax(1)[is_nearer]]
                cosines[held] = np.maximum(cosines[held], products.max(1))

    same = {texts[row]: row for row in np.flatnonzero(~is_held_out)[::-1].tolist()}
    twins = {}
    for row in np.flatnonzero(is_held_out).tolist():
        if texts[row] in same:
            twins[row] = same[texts[row]]
        elif cosines[row] >= _LEAST_COSINE and _are_alike(texts[row], texts[nearest[row]]):
            twins[row] = int(nearest[row])
    return twins


def _leaves(
    vectors: np.ndarray, rows: np.ndarray, draw: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halves the rows along the line between two of them, until each part is small."""
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    first, second = vectors[draw.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(vectors[rows] @ (first - second))], 2):
        yield from _leaves(vectors, half, draw)


def _are_alike(first: str, second: str) -> bool:
    if 2 * min(len(first), len(second)) < LEAST_LIKENESS * (len(first) + len(second)):
        return False
    # Matching takes quadratic time, so long texts are compared by their two ends.
    half = _COMPARED_LENGTH // 2
    ends = [own[:half] + own[half:][-half:] for own in (first, second)]
    matcher = difflib.SequenceMatcher(None, ends[0], ends[1], autojunk=False)
    return matcher.quick_ratio() >= LEAST_LIKENESS and matcher.ratio() >= LEAST_LIKENESS
