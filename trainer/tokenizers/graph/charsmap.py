"""Unpacks SentencePiece's table of replacements.

It is the size of a trie in bytes, the trie as a Darts-clone double array, and the replacements,
each of which ends with a zero byte.
"""

import base64

import numpy as np

_IS_VALUE = 1 << 31
_HAS_LEAF = 1 << 8


def read_charsmap(encoded: str, most_bytes: int) -> dict[str, str]:
    """Returns the replacement of each key of at most `most_bytes` bytes, from base 64."""
    packed = base64.b64decode(encoded)
    size = int.from_bytes(packed[:4], "little")
    units = np.frombuffer(packed, "<u4", size // 4, 4).astype(np.int64)
    strings = packed[4 + size :]
    places = np.arange(len(units))
    # A unit's child for the byte `b` lies at `bases ^ b`, and has `b` as its label.
    bases = places ^ ((units >> 10) << ((units & 1 << 9) >> 6))
    labels = units & (_IS_VALUE | 0xFF)
    inner = places[(labels > 0) & (labels < _IS_VALUE)]
    inner = inner[np.argsort(inner ^ labels[inner], kind="stable")]
    parents = inner ^ labels[inner]

    changes, nodes, keys = {}, places[:1], np.zeros(1, np.int64)
    for length in range(1, most_bytes + 1):
        firsts, limits = (
            np.searchsorted(parents, bases[nodes], side) for side in ("left", "right")
        )
        counts = limits - firsts
        nodes = inner[np.arange(counts.sum()) + np.repeat(limits - counts.cumsum(), counts)]
        keys = np.repeat(keys, counts) << 8 | labels[nodes]
        leaves = units[nodes] & _HAS_LEAF > 0
        starts = units[bases[nodes[leaves]]] & _IS_VALUE - 1
        for key, start in zip(keys[leaves].tolist(), starts.tolist(), strict=True):
            new = strings[start : strings.index(0, start)]
            changes[key.to_bytes(length, "big").decode()] = new.decode()
    return changes
