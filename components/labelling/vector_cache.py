"""Keeps frozen vectors on disk, so that an audit after a round of corrections embeds nothing."""

import hashlib
import json
import os
import zipfile
from collections.abc import Sequence

import numpy as np

from components.data import fingerprints
from components.writers.staging import staged
from trainer.encoders.pretrained import Pretrained
from trainer.io.digests import code_digest


def cached_vectors(
    encoder: Pretrained, texts: Sequence[str], max_length: int, folder: str
) -> np.ndarray:
    """Returns the texts' frozen vectors, and embeds only those that `folder` does not have.

    The folder holds one file for each encoder, with the texts of the last call that had new ones.
    """
    code = code_digest("components.labelling.frozen_vectors")
    key = json.dumps([fingerprints.of_pretrained(encoder), max_length, code])
    path = os.path.join(folder, f"{_digest(key):016x}.npz")
    digests, firsts, members = np.unique(
        np.array([_digest(text) for text in texts], np.uint64),
        return_index=True,
        return_inverse=True,
    )
    vectors = np.empty((len(digests), encoder.config.hidden_size), np.float16)
    is_new = np.ones(len(digests), bool)
    try:
        with np.load(path) as stored:
            _, ours, theirs = np.intersect1d(digests, stored["digests"], return_indices=True)
            vectors[ours], is_new[ours] = stored["vectors"][theirs], False
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        pass  # A missing or damaged file is written anew.
    if is_new.any():
        # TensorFlow takes seconds to import.
        from components.labelling.frozen_vectors import embed

        vectors[is_new] = embed(encoder, [texts[row] for row in firsts[is_new]], max_length)
        with staged(path) as (_, whole), open(whole, "wb") as file:
            np.savez(file, digests=digests, vectors=vectors)
    return vectors[members].astype(np.float32)


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
