"""Finds the eval rows that also occur in the training data, by a 64-bit digest of each row."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from components.readers.values import spelled
from schemas.records import SEARCH
from schemas.roles import Role
from trainer.io import storage

_FILE = "shared-digests"
_DTYPE = "<u8"


def row_digests(row: Mapping[str, Any], roles: Sequence[Role]) -> list[int]:
    """Returns the digest of a stored example's inputs, or those of a query's judgments."""
    if SEARCH in row:
        judgments = json.loads(row[SEARCH])["judgments"]
        return query_digests(row["query"], {name: own[0] for name, own in judgments.items()})
    return [_digest(row.get(role.name) for role in roles if role.served)]


def query_digests(query: str, grades: Mapping[str, float]) -> list[int]:
    """Returns a digest for each relevant document. The same query with other ones is new."""
    return [_digest([query, name]) for name, grade in grades.items() if grade > 0]


def is_table(roles: Sequence[Role]) -> bool:
    """Returns whether all inputs are numbers and categories, which different rows can share."""
    return all(role.kind in ("nominal", "measure") for role in roles if role.served)


def are_chance_repeats(train: np.ndarray, held_out: np.ndarray) -> bool:
    """Returns whether eval rows repeat training rows just as training rows repeat each other.

    That is so in a table of a few categories, where every combination occurs many times.
    """
    counts = np.unique(train, return_counts=True)[1]
    if 2 * len(counts) > len(train):
        return False
    expected = 1 - np.count_nonzero(counts == 1) / len(train)
    spread = math.sqrt(expected * (1 - expected) * (1 / len(held_out) + 1 / len(train)))
    return bool(np.isin(held_out, train).mean() <= expected + 3 * spread)


def write_shared(folder: str, digests: np.ndarray) -> None:
    with storage.create_file(os.path.join(folder, _FILE)) as file:
        file.write(digests.astype(_DTYPE).tobytes())


def read_shared(folder: str) -> frozenset[int]:
    """Returns the digests that the Profiler found in both splits."""
    return frozenset(
        np.frombuffer(storage.read_bytes(os.path.join(folder, _FILE)), _DTYPE).tolist()
    )


def _digest(inputs: Iterable[Any]) -> int:
    """Rows that differ only in letter case or white space count as one."""
    plain = "\0".join(" ".join(spelled(value).casefold().split()) for value in inputs)
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest(), "little")
