"""Tables of passages: a row for each window of each document, with its tokens and its terms."""

import hashlib
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemas.artifacts.index import Stemming
from trainer.io import storage
from trainer.tasks.search.index import terms
from trainer.tasks.search.index.retriever import Retriever

SCHEMA = pa.schema(
    {
        "id": pa.large_string(),
        "text_digest": pa.int64(),  # of the whole document
        "window": pa.int32(),
        "start": pa.int32(),
        "end": pa.int32(),
        "passage": pa.large_string(),
        "tokens": pa.list_(pa.int32()),
        "digest": pa.int64(),  # of the tokens, which are all that the vector depends on
    }
)
_CHARACTERS_AT_ONCE = 1 << 17
_PASSAGES_AT_ONCE = 256
_LONGEST_WORD = 30
_WITHIN_A_WORD = re.compile(r"[^\W_\u0e00-\u1dff\u2e80-\U0010ffff]{2}")
"""Two letters or digits of the scripts that put spaces between words."""

Document = tuple[str, str]
"""An id and a text."""


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little", signed=True)


def cut(documents: Iterable[Document], retriever: Retriever) -> pa.Table:
    """Returns the passages of whole documents. A text without any token has one that is empty."""
    tables = [_cut_batch(batch, retriever) for batch in _batches(documents)]
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def with_terms(passages: pa.Table, stemming: Stemming) -> pa.Table:
    """Adds the columns `terms` and `counts`: each passage's distinct terms and their frequency."""
    ids, counts = [], []
    for batch in passages.to_batches(_PASSAGES_AT_ONCE):
        found = terms.traced(stemming)(batch["passage"].to_pylist())
        for row in np.split(found.values.numpy(), found.row_splits.numpy()[1:-1])[: len(batch)]:
            distinct, times = np.unique(row, return_counts=True)
            ids.append(distinct)
            counts.append(times.astype(np.int32))
    passages = passages.append_column("terms", pa.array(ids, pa.list_(pa.int64())))
    return passages.append_column("counts", pa.array(counts, pa.list_(pa.int32())))


def flat(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the items of a column of lists end to end, and where each row's items start."""
    lists = column.combine_chunks()
    splits = np.cumsum(np.append(0, lists.value_lengths().to_numpy()), dtype=np.int64)
    return lists.flatten().to_numpy(), splits


def write(table: pa.Table, path: str) -> None:
    with storage.create_file(path) as file:
        pq.write_table(table, file, use_dictionary=False)


def read(path: str, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(io.BytesIO(storage.read_bytes(path))).read(columns, use_threads=False)


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch, room = [], _CHARACTERS_AT_ONCE
    for document in documents:
        batch.append(document)
        if (room := room - len(document[1])) <= 0:
            yield batch
            batch, room = [], _CHARACTERS_AT_ONCE
    yield from [batch] * bool(batch)


def _cut_batch(documents: Sequence[Document], retriever: Retriever) -> pa.Table:
    names, texts = zip(*documents, strict=True)
    found = retriever.cut(texts)
    owners, wholes = found.owners.tolist(), [digest(text.encode()) for text in texts]
    places = zip(owners, found.starts.tolist(), found.ends.tolist(), strict=True)
    spans = [_whole_words(texts[owner], start, end) for owner, start, end in places]
    tokens = found.tokens.astype("<i4")
    columns = [
        [names[owner] for owner in owners],
        [wholes[owner] for owner in owners],
        np.arange(len(owners)) - np.searchsorted(found.owners, found.owners),
        *zip(*spans, strict=True),
        [texts[owner][start:end] for owner, (start, end) in zip(owners, spans, strict=True)],
        pa.ListArray.from_arrays(found.splits, tokens),
        [digest(tokens[first:last].tobytes()) for first, last in itertools.pairwise(found.splits)],
    ]
    return pa.table(columns, schema=SCHEMA)


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span that begins or ends within a word, which BM25 could otherwise never match."""
    lowest, highest = max(start - _LONGEST_WORD, 0), end + _LONGEST_WORD
    while lowest < start < end and _WITHIN_A_WORD.match(text, start - 1):
        start -= 1
    while start < end < highest and _WITHIN_A_WORD.match(text, end - 1):
        end += 1
    return start, end
