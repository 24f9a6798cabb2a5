"""Gives each passage its vector, and embeds only those that no earlier run has embedded."""

import contextlib
import functools
import hashlib
import io
import os
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from components.base.jobs import Jobs
from components.search.index import passages
from components.search.index.source import RetrieverSource
from trainer import progress
from trainer.io import folders, storage
from trainer.tasks.search.index.retriever import Retriever

_WINDOWS_A_CALL = 64
_WINDOWS_A_PIECE = 256
"""Each piece is stored as it is done, so a run that is killed loses little."""


class Known(NamedTuple):
    """Vectors that an encoder has made before."""

    digests: np.ndarray  # [windows]
    vectors: np.ndarray  # [windows, size]
    probe: np.ndarray
    """What `Retriever.probe` was then."""


class Embedded(NamedTuple):
    vectors: np.ndarray  # [windows, size]
    is_new: np.ndarray  # [windows], whether this call has embedded it


class _Piece(NamedTuple):
    path: str
    rows: list[int]
    done: int
    """The number of windows in this piece and the ones before it."""


def embed_passages(table: pa.Table, retriever: Retriever) -> np.ndarray:
    """Returns the vector of each row of a table of passages."""
    starts = range(0, len(table), _WINDOWS_A_CALL)
    parts = (table["tokens"].slice(first, _WINDOWS_A_CALL) for first in starts)
    empty = np.zeros((0, retriever.network.size), np.float32)
    return np.concatenate([empty, *(retriever.embed(*passages.flat(part)) for part in parts)])


def embed_corpus(
    paths: Sequence[str], source: RetrieverSource, known: Iterable[Known], cache: str, jobs: Jobs
) -> Embedded:
    """Returns the vectors of all passages in some files, in order.

    Args:
        paths: The files of passages.
        source: The encoder.
        known: Vectors that an encoder with the same key has made, such as those of a version.
        cache: A folder of vectors from earlier runs, which the new ones are added to.
        jobs: Runs the embedding on Beam.
    """
    retriever = source.load()
    folder = os.path.join(cache, retriever.key)
    folders.make(folder)
    by_file = [passages.read(path, ["digest"])["digest"].to_numpy() for path in paths]
    wanted = _Wanted(np.concatenate(by_file), retriever.probe)
    for part in known:
        wanted.take(part)
    for part in _stored(folder, folders.children(folder) if wanted.is_missing.any() else []):
        wanted.take(part)
    is_new = wanted.is_missing.copy()

    missing, pieces, done = wanted.first_missing(), [], 0
    bounds = np.cumsum([0, *map(len, by_file)])
    for path, low, high in zip(paths, bounds, bounds[1:], strict=False):
        rows = (missing[slice(*np.searchsorted(missing, [low, high]))] - low).tolist()
        for first in range(0, len(rows), _WINDOWS_A_PIECE):
            done += len(own := rows[first : first + _WINDOWS_A_PIECE])
            pieces.append(_Piece(path, own, done))
    work = functools.partial(_embed_piece, source=source, folder=folder, total=len(missing))
    for part in _stored(folder, jobs.map(work, pieces, cache)):
        wanted.take(part)
    if wanted.is_missing.any():
        raise RuntimeError(f"The workers' vectors in {folder} are damaged, or not this encoder's.")
    return Embedded(wanted.vectors, is_new)


class _Wanted:
    """The vectors of some windows, which are filled in from one source after another."""

    def __init__(self, digests: np.ndarray, probe: np.ndarray) -> None:
        self._digests, self._probe = digests, probe
        self._order = np.argsort(digests, kind="stable")
        self._sorted = digests[self._order]
        self.vectors = np.empty((len(digests), len(probe)), np.float32)
        self.is_missing = np.ones(len(digests), bool)

    def take(self, known: Known) -> None:
        gap = np.linalg.norm(known.probe - self._probe)
        if gap > 1e-3 * np.linalg.norm(self._probe):
            return  # Another release of Weft or of TensorFlow computed something else.
        # A window may occur several times in the corpus.
        lows, highs = (np.searchsorted(self._sorted, known.digests, s) for s in ("left", "right"))
        firsts = np.zeros(len(lows), bool)
        firsts[np.unique(known.digests, return_index=True)[1]] = True
        counts = (highs - lows) * firsts
        sources = np.repeat(np.arange(len(lows)), counts)
        offsets = np.arange(len(sources)) - np.repeat(np.cumsum(counts) - counts, counts)
        rows = self._order[lows[sources] + offsets]
        is_needed = self.is_missing[rows]
        self.vectors[rows[is_needed]] = known.vectors[sources[is_needed]]
        self.is_missing[rows] = False

    def first_missing(self) -> np.ndarray:
        """Returns the rows to embed, in order: one for each distinct window without a vector."""
        rows = np.flatnonzero(self.is_missing)
        return np.sort(rows[np.unique(self._digests[rows], return_index=True)[1]])


def _embed_piece(piece: _Piece, source: RetrieverSource, folder: str, total: int) -> str:
    """Stores the vectors of a piece under a name that it returns."""
    retriever = source.load()
    table = passages.read(piece.path, ["tokens", "digest"]).take(piece.rows)
    made = Known(table["digest"].to_numpy(), embed_passages(table, retriever), retriever.probe)
    name = f"{hashlib.sha256(made.digests.tobytes()).hexdigest()[:24]}.npz"
    staged, content = os.path.join(folder, f".{uuid.uuid4().hex}.partial"), io.BytesIO()
    np.savez(content, **made._asdict())
    with storage.create_file(staged) as file:
        file.write(content.getvalue())
    folders.rename(staged, os.path.join(folder, name))
    progress.report(progress.Counted(piece.done, total, "windows embedded"))
    return name


def _stored(folder: str, names: Iterable[str]) -> Iterator[Known]:
    """Reads the files that are whole. The zip format has a checksum of each array."""
    for name in sorted(name for name in names if name.endswith(".npz")):
        with contextlib.suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
            arrays = np.load(io.BytesIO(storage.read_bytes(os.path.join(folder, name))))
            yield Known(*(arrays[field] for field in Known._fields))
