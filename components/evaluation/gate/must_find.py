"""Checks that an index finds the documents that the spec's examples name."""

from collections.abc import Iterator, Mapping

from schemas.artifacts.index import SEARCH_WITH
from schemas.errors import quote, suggestion
from schemas.sections.gate import Bounds
from schemas.tasks.search import MAX_DEPTH
from trainer.io.exported import Exported


def faults(example: Mapping[str, str | Bounds], export: Exported) -> Iterator[str]:
    """Yields why the example's `document`, an id, is not among its query's top hits."""
    index = export.manifest.index
    assert index
    query, wanted = str(example["query"]), str(example["document"]).strip()
    top_k = int(str(example.get("top_k", index.top_k)))
    settings = index.settings() | {"top_k": MAX_DEPTH}
    columns = {"query": [query]} | {name: [value] for name, value in settings.items()}
    ids = [name.decode() for name in export.answer(columns, SEARCH_WITH)["ids"][0]]
    if wanted in ids[:top_k]:
        return
    subject = f"the query {quote(query)} must find {quote(wanted)} in its top {top_k:,}"
    if wanted in ids:
        yield f"{subject}, but has it at rank {ids.index(wanted) + 1:,}, and {quote(ids[0])} first"
    elif len(ids) == index.documents:
        yield f"{subject}, but the index has no such id.{suggestion(wanted, ids)}".rstrip(".")
    else:
        yield f"{subject}, but it is not even in the top {len(ids):,}. Is that its id?"
