"""Checks what a spec asks of its search index, before any step runs."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from components.readers.base import fold
from components.readers.files import find_files, is_folder
from components.readers.table import Table
from schemas.artifacts.index import MOST_WINDOWS, ORIGIN, TOO_LARGE
from schemas.errors import Key, Problem, listing, quote
from schemas.sections.base import is_uri
from schemas.sections.gate import TEXT_LENGTH
from schemas.spec.root import Spec
from schemas.tasks import RetrieveOptions
from schemas.tasks.search import MAX_DEPTH
from schemas.tasks.search_index import has_index

_ROWS_SAMPLED = 1000
_IN_THE_CORPUS = "is inside data.corpus, so its files would be read as documents. Move it."
_MOST_COMPRESSION = 10
_COMPRESSED = (".gz", ".parquet", ".pq", ".arrow", ".feather", ".xlsx")


def misfits(spec: Spec, slices: Iterable[tuple[Key, str]]) -> Iterator[Problem]:
    """Finds the keys that need judged queries, and versions that would join their own corpus."""
    data, train = spec.data, spec.train
    for folder in filter(os.path.isdir, data.corpus or ()):
        within = os.path.relpath(os.path.realpath(spec.push.to), os.path.realpath(folder))
        if not any(part.startswith(".") for part in within.split(os.sep)):
            yield Problem(_IN_THE_CORPUS, key=("push", "to"))
    for folder in filter(is_uri, data.corpus or ()):
        places: dict[Key, str | None] = {
            ("push", "to"): spec.push.to,
            ("runtime", "pipeline_root"): spec.runtime.pipeline_root,
        }
        for key, place in places.items():
            within = f"{place}/".removeprefix(f"{folder.rstrip('/')}/")
            if within != f"{place}/" and "/." not in f"/{within}":
                yield Problem(_IN_THE_CORPUS, key=key)
    if spec.export.onnx and has_index(spec.task):
        message = "cannot hold an index, whose search needs TensorFlow. Remove it, or task.index."
        yield Problem(message, key=("export", "onnx"))
    if not (data.synthetic and has_index(spec.task)):
        return
    if "eval" in data.synthetic:
        for key, column in slices:
            if fold(column) not in (ORIGIN, fold(TEXT_LENGTH)):
                yield Problem(f"synthetic queries have only {ORIGIN} and {TEXT_LENGTH}.", key=key)
    if data.validation == 0 and train.total_steps(per_epoch=1):
        message = "cannot be 0: its queries show whether adapting has helped. Remove this key."
        yield Problem(message, key=("data", "validation"))
    if not isinstance(data.validation, list):
        given = {("tune",): spec.tune, ("train", "monitor"): train.monitor}
        for key, value in (given | {("train", "validate_every"): train.validate_every}).items():
            if value:
                yield Problem("needs real queries. Give data.validation judgments.", key=key)


def must_find_faults(spec: Spec, example: Mapping[str, object], key: Key) -> Iterator[Problem]:
    """Finds what is wrong with an example that names a query and a document, and no output."""
    if not has_index(spec.task):
        outputs = listing(spec.task.outputs)
        message = f"needs task.index: true to find a document. Or add one of: {outputs}."
        yield Problem(message, key=key)
    top_k = str(example.get("top_k", 1))
    if not (top_k.isdecimal() and 1 <= int(top_k) <= MAX_DEPTH):
        message = f"write a rank from 1 to {MAX_DEPTH:,}. Got {quote(top_k)}."
        yield Problem(message, key=(*key, "top_k"))


def too_large(spec: Spec, corpus: Sequence[Table]) -> Iterator[Problem]:
    """Refuses a corpus that surely has too many windows, and reads no more than it takes to tell.

    A word is at least one token. PassageGen, which has the tokenizer, counts exactly.
    """
    if not (corpus and isinstance(spec.task, RetrieveOptions) and spec.task.index):
        return
    length = spec.model.max_length
    stride = min(spec.task.stride or length - length // 4, length)
    sizes = find_files(spec.data.corpus or [], ("data", "corpus"))
    size = sum(own * _expansion(path) for path, own in sizes.items())
    rows = (row.values for table in corpus for row in table.rows() if not row.fault)
    windows = read = 0
    names: set[int] = set()
    for count, values in enumerate(rows, 1):
        text, name = values["document"], hash(values.get("document_id") or values["document"])
        if (words := len(re.findall(r"\S+", text))) and name not in names:
            windows += 1 + math.ceil(max(words - length, 0) / stride)
            names.add(name)
        read += len(text) + 1
        if windows > MOST_WINDOWS:
            message = f"has over {MOST_WINDOWS:,} windows in its first {count:,} rows, {TOO_LARGE}"
            yield Problem(message, key=("data", "corpus"))
            return
        if size < MOST_WINDOWS or (count >= _ROWS_SAMPLED and windows * size < MOST_WINDOWS * read):
            return


def _expansion(path: str) -> int:
    return _MOST_COMPRESSION if path.lower().endswith(_COMPRESSED) and not is_folder(path) else 1
