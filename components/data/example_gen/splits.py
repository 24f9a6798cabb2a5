"""Which split a row of the training table goes to."""

import hashlib
from collections.abc import Iterable, Mapping

from components.readers.values import spelled


def choose_split(inputs: Iterable[object], shares: Mapping[str, float]) -> str:
    """Hashes the row's inputs, so equal texts share a split and new rows move no old one."""
    joined = "\0".join(spelled(value).strip() for value in inputs)
    digest = hashlib.blake2b(joined.encode(), digest_size=8).digest()
    point = int.from_bytes(digest, "big") / 2**64
    for split, share in shares.items():
        point -= share
        if point < 0:
            return split
    return "train"
