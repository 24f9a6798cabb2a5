"""The worker's side of `Model.search`."""

from typing import Any

from components.base.exports import TENSORFLOW
from components.inference import searching
from pipeline.cli.search import search as search_command
from weft.worker import frames, freshness, models


def search(folder: str, table: frames.Frame, top_k: int | None, ranking: str) -> dict[str, Any]:
    with models.loaded(folder, TENSORFLOW) as export:
        chosen = searching.settings(searching.index_of(folder, export.manifest), top_k, ranking)
        queries = [row["query"] for _, row in models.text_rows(folder, export, table, "query")]
        hits = list(searching.search(export, queries, chosen))
    return {"queries": queries, "hits": hits, "columns": searching.COLUMNS}


def search_file(folder: str, file: str, **arguments: Any) -> None:
    freshness.clear_step_caches()
    search_command(folder, queries=file, **arguments)
