"""Asks the index of a version, and shapes its hits as rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from components.search.entries import trec_id
from components.writers.base import plain
from schemas.artifacts.index import SEARCH_WITH, IndexDescription
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, quote, unknown
from schemas.tasks.search import MAX_DEPTH
from trainer.io.row_batches import batches
from trainer.metrics.ranking import in_served_order

if TYPE_CHECKING:
    from trainer.io.exported import Exported

Ranking = Literal["served", "hybrid", "dense", "bm25"]
Hit = dict[str, Any]
COLUMNS = ["rank", "id", "score", "passage", "start", "end"]
_WEIGHTS = {"dense": 1.0, "bm25": 0.0}


def index_of(folder: str, manifest: ExportManifest) -> IndexDescription:
    """Returns the description of a version's index, or raises `InputError` if it has none."""
    if manifest.index:
        return manifest.index
    message = f"is a {manifest.task.type} model. To make one that searches: weft init FOLDER"
    if manifest.task.type == "retrieve":
        message = "holds no index. Set task.index: true and run again, which does not retrain."
    raise InputError(Problem(message, folder))


def settings(index: IndexDescription, top_k: int | None, ranking: str) -> dict[str, float]:
    """Returns the inputs of `search_with`, or raises `InputError` for a bad choice."""
    if ranking not in get_args(Ranking):
        raise InputError(Problem(unknown("ranking", ranking, get_args(Ranking))))
    if top_k is not None and not 1 <= top_k <= MAX_DEPTH:
        raise InputError(Problem(f"ask for 1 to {MAX_DEPTH:,} hits. Got {top_k}."))
    chosen = index.settings() | {"top_k": float(top_k or index.top_k)}
    if ranking == "served":
        return chosen
    return chosen | {"rerank_depth": 0.0, "dense_weight": _WEIGHTS.get(ranking, index.dense_weight)}


def search(
    export: "Exported", queries: Iterable[str], chosen: dict[str, float]
) -> Iterator[list[Hit]]:
    """Yields each query's hits. An empty query has none, and BM25 alone needs a shared term."""
    is_lexical = not chosen["dense_weight"] and not chosen["rerank_depth"]
    for batch in batches(queries):
        texts = [own.encode(errors="replace") for own in batch]
        columns = {name: [value] * len(batch) for name, value in chosen.items()}
        found = export.answer({"query": texts, **columns}, SEARCH_WITH)
        names = ("ids", "scores", "passages", "starts", "ends")
        for query, *parts in zip(batch, *(found[name] for name in names), strict=True):
            yield [
                dict(zip(COLUMNS, [rank, *map(_value, values)], strict=True))
                for rank, values in enumerate(zip(*parts, strict=True), 1)
                if query.strip() and not (is_lexical and values[1] <= 0)
            ]


def check_distinct(ids: Sequence[str], file: str) -> None:
    """Refuses a repeated query id, whose hits would run together in the output."""
    seen: set[str] = set()
    for name in ids:
        if name in seen:
            message = f"has the id {quote(name)} twice. Give each query an id of its own."
            raise InputError(Problem(message, file))
        seen.add(name)


def trec_lines(query_id: str, hits: Sequence[Hit]) -> Iterator[str]:
    """Yields a query's lines of a TREC run, whose scores sort in the order of the ranks."""
    ordered = in_served_order((hit["score"], trec_id(hit["id"])) for hit in hits)
    for rank, (score, name) in enumerate(ordered, 1):
        yield f"{trec_id(query_id)} Q0 {name} {rank} {np.float32(score)!s} weft\n"


def _value(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else plain(value)
