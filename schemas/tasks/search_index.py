"""The options of the search index that a `retrieve` version can hold."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from schemas.errors import Problem
from schemas.sections.base import Section
from schemas.sections.data import Data
from schemas.sections.model import Source

MOST_RERANKED = 1000
USUAL_DENSE_WEIGHT = 0.5


class IndexOptions(Section):
    index: bool = False
    """Whether the version holds the corpus and answers `search`. Without judgments it does."""
    top_k: int = Field(default=10, ge=1, le=1000)
    """The number of documents that `search` returns."""
    dense_weight: float | None = Field(default=None, ge=0, le=1)
    """The vectors' share of a score, beside BM25's. By default chosen on validation, or 0.5."""
    stemming: Literal["auto", "english", "prefix", "none"] = "auto"
    """How BM25 shortens words. `auto` is `english` for an English corpus, and else `prefix`."""
    reranker: Source | None = None
    """A published cross-encoder or a pushed `rerank` version, which reorders the top hits."""
    rerank_depth: int = Field(default=20, ge=2, le=MOST_RERANKED)
    """The number of hits that the reranker reorders."""
    max_shrink: float = Field(default=0.5, ge=0, le=1)
    """The gate refuses an index that is smaller than the one in service by more than this share."""
    synthetic_queries: int = Field(default=2000, ge=10, le=1_000_000)
    """Without `data.train`: the most queries to make from the documents, for all splits."""

    def index_misfits(self, data: Data) -> Iterator[Problem]:
        """Finds the keys that would have no effect."""
        fields = IndexOptions.model_fields
        given = [name for name, field in fields.items() if getattr(self, name) != field.default]
        if not self.index and data.synthetic:
            message = "without data.train there is only an index to make. Remove this key."
            yield Problem(message, key=("task", "index"))
        elif not self.index:
            yield from (Problem("needs task.index: true.", key=("task", own)) for own in given)
        elif "rerank_depth" in given and not self.reranker:
            yield Problem("needs task.reranker. Add it.", key=("task", "rerank_depth"))
        elif "synthetic_queries" in given and not data.synthetic:
            message = "is not used, as data.train has real queries. Remove one of the two."
            yield Problem(message, key=("task", "synthetic_queries"))


def has_index(task: object) -> bool:
    """Returns whether a task's options ask for an index."""
    return isinstance(task, IndexOptions) and task.index
