"""Arranges passages and their vectors as the arrays of an index, and reads a version's back."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf

from components.search.bm25 import K1, B
from components.search.entries import trec_id
from components.search.index import passages
from components.search.index.vectors import Known
from trainer.checkpoint.reader import plain_name
from trainer.io import local_copies

Arrays = dict[str, np.ndarray]
_COLUMNS = ["id", "text_digest", "window", "start", "end", "passage", "digest", "terms", "counts"]
_PREFIX = "frozen/index/"


def read_table(paths: Sequence[str]) -> pa.Table:
    """Returns the passages in some files, without their tokens."""
    return pa.concat_tables(passages.read(path, _COLUMNS) for path in paths)


def corpus_arrays(table: pa.Table) -> Arrays:
    """Returns all arrays of an `Index` but the vectors. A document's windows must be adjacent."""
    firsts = np.flatnonzero(table["window"].to_numpy() == 0)
    counts, ids = np.diff(firsts, append=len(table)), table["id"].take(firsts).to_numpy()
    # Equal scores then rank as they do in trec_eval: by id, the highest first.
    order = np.argsort(np.array(list(map(trec_id, ids)), object))[::-1]
    return {
        "ids": ids[order],
        "text_digests": table["text_digest"].to_numpy()[firsts][order],
        "firsts": firsts[order].astype(np.int32),
        "counts": counts[order].astype(np.int32),
        "owners": np.repeat(np.argsort(order), counts).astype(np.int32),
        **{f"{name}s": table[name].to_numpy() for name in ("passage", "start", "end", "digest")},
        **_postings(table),
    }


def stored(export: str, *names: str) -> list[np.ndarray]:
    """Reads some arrays of the index in an export. Texts come as bytes."""
    with local_copies.for_reading(os.path.join(export, "variables", "variables")) as prefix:
        reader = tf.train.load_checkpoint(prefix)
        keys = {plain_name(key): key for key in reader.get_variable_to_shape_map()}
        return [reader.get_tensor(keys[_PREFIX + name]) for name in names]


def stored_vectors(export: str) -> Iterator[Known]:
    """Yields the vectors in an export. As a generator, it holds them only while they are used."""
    yield Known(*stored(export, "digests", "vectors", "probe"))


def _postings(table: pa.Table) -> Arrays:
    """Returns for each term the windows that have it, with their BM25 scores for it."""
    terms, splits = passages.flat(table["terms"])
    windows = np.repeat(np.arange(len(table), dtype=np.int32), np.diff(splits))
    counts = passages.flat(table["counts"])[0].astype(np.float32)
    lengths = np.bincount(windows, counts, len(table))
    damping = (K1 * (1 - B + B * lengths / max(lengths.mean(), 1e-9))).astype(np.float32)
    counts /= counts + damping[windows]

    order = np.argsort(terms, kind="stable")
    terms = terms[order]
    starts = np.flatnonzero(np.append(True, terms[1:] != terms[:-1])[: len(terms)])
    frequencies = np.diff(starts, append=len(terms))
    idf = np.log1p((len(table) - frequencies + 0.5) / (frequencies + 0.5)).astype(np.float32)
    return {
        "terms": terms[starts],
        "term_starts": np.append(starts, len(terms)).astype(np.int32),
        "posting_windows": windows[order],
        "posting_weights": counts[order] * np.repeat(idf, frequencies),
    }
