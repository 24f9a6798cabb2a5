"""What is stored about a search index."""

from typing import Literal

from pydantic import BaseModel

from schemas.errors import counted

Stemming = Literal["english", "prefix", "none"]

SEARCH, SEARCH_WITH, RERANK = "search", "search_with", "rerank"
"""The signatures of an indexed version. The second takes the settings that the first has fixed."""
ORIGIN = "origin"
"""The column that says whether a synthetic query was a title, a heading or a sentence."""
VECTOR_CACHE = "embedded"
"""The folder under the pipeline's root that keeps the windows' vectors from run to run."""
MOST_WINDOWS = 500_000
"""The largest corpus that a version can hold. Every query is compared with every window."""
TOO_LARGE = (
    f"and the built-in index holds up to {MOST_WINDOWS:,}. Write the vectors with `weft embed "
    "MODEL CORPUS --output vectors.parquet`, and load them into a database, as "
    "docs/tasks/search.md shows for PostgreSQL with pgvector."
)
"""The end of the refusal of a larger corpus, after its number of windows."""


class IndexDescription(BaseModel):
    """Describes the index in an export."""

    documents: int
    windows: int
    corpus: str
    """A digest of the documents' ids and texts."""
    encoder: str
    """A digest of all that a window's vector depends on, apart from the window's tokens."""
    stemming: Stemming
    dense_weight: float
    """The vectors' share of a hybrid score. BM25 has the rest."""
    top_k: int
    reranker: str | None = None
    """A digest of the cross-encoder, if there is one."""
    rerank_depth: int = 0

    def settings(self) -> dict[str, float]:
        """Returns the inputs with which `search_with` answers as `search` does."""
        return {own: float(getattr(self, own)) for own in ("top_k", "dense_weight", "rerank_depth")}

    @property
    def summary(self) -> str:
        return f"{counted(self.documents, 'document')} in {counted(self.windows, 'window')}"
