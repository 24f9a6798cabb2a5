"""Reads word vectors in the text format of GloVe, word2vec and fastText."""

import re

import numpy as np

from components.readers.base import is_decoded
from components.readers.line_formats import PlainLines
from schemas.errors import InputError, Problem
from schemas.sections.data import FileLayout

MOST_VECTORS = 400_000
"""The maximum number of vectors to read. These files list the most frequent words first."""


def read_vectors(path: str, most: int = MOST_VECTORS) -> dict[str, np.ndarray]:
    """Returns the first `most` vectors by word. A repeated word keeps its first vector."""
    reader = PlainLines(path, FileLayout(), ["line"])
    vectors: dict[str, np.ndarray] = {}
    size = 0
    for line, cells, *_ in reader.read(reader.start):
        text = cells["line"].strip(" \t")
        if not size and re.fullmatch(r"\d+\s+\d+", text):
            continue  # word2vec's header line
        if not is_decoded(text):
            raise reader.refusal("is not UTF-8 text. Save the vectors as text, not binary.", line)
        fields = list(filter(None, text.replace("\t", " ").split(" ")))
        size = size or len(fields) - 1
        try:
            vector = np.array(fields[-size:], np.float32)
        except ValueError:
            vector = np.array([np.nan])
        # Some GloVe words contain spaces. They can never match a token, so they are skipped.
        has_spaces = len(fields) > size + 1 and not re.fullmatch(
            r"-?\d+\.\d+\S*", fields[-size - 1]
        )
        if not np.isfinite(vector).all() or not (0 < size == len(fields) - 1 or has_spaces):
            message = (
                f"needs a word and {size or 'its'} numbers, with spaces between. Fix the line."
            )
            raise reader.refusal(message, line)
        if not has_spaces:
            vectors.setdefault(fields[0], vector)
        if len(vectors) == most:
            break
    if not vectors:
        raise InputError(Problem("is empty. It needs a word and its numbers on each line.", path))
    return vectors
