"""`retrieve` as it is exported with an index."""

import functools
from typing import Any

import tensorflow as tf

from schemas import roles
from schemas.artifacts.index import RERANK, SEARCH, SEARCH_WITH, IndexDescription
from schemas.roles import Role
from trainer.io.analysis import Columns
from trainer.io.record_io import role_spec
from trainer.tasks.base import Outputs, Signature
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.reranker import Reranker
from trainer.tasks.search.index.searcher import Searcher
from trainer.tasks.search.retrieve import Retrieve
from trainer.tasks.search.towers import Towers

_INPUTS = [
    roles.QUERY,
    *(Role(name, "number", served=True) for name in ("top_k", "dense_weight", "rerank_depth")),
]
_ORDERED = ("ids", "passages", "starts", "ends")


class IndexedRetrieve(Retrieve):
    """Adds the signatures that search, and exports the index and the reranker with the encoder."""

    def __init__(
        self, task: Retrieve, index: Index, description: IndexDescription, reranker: Reranker | None
    ) -> None:
        super().__init__(task.options, task.context)
        self._index, self._reranker, self.index_description = index, reranker, description
        parts = {
            "index": index.variables,
            "reranker": reranker.network.named_variables() if reranker else {},
        }
        self.index_variables = {
            f"{part}/{name}": own for part, named in parts.items() for name, own in named.items()
        }
        # Both signatures call one graph, so the gate's deeper ranking starts with the served one.
        self._search = functools.cache(self._traced_search)

    def signatures(self) -> dict[str, Signature]:
        def search_with(network: Towers, columns: Columns) -> Outputs:
            return self._search(network)(*(columns[role.name] for role in _INPUTS))

        def search(network: Towers, columns: Columns) -> Outputs:
            ones = tf.ones(tf.shape(columns["query"]))
            settings = self.index_description.settings()
            asked = {**columns, **{name: value * ones for name, value in settings.items()}}
            # With a fixed width, a server can batch several requests together.
            shape = [None, min(self.index_description.top_k, self._index.documents)]
            return {
                k: tf.ensure_shape(own, shape) for k, own in search_with(network, asked).items()
            }

        found = {
            SEARCH: Signature([roles.QUERY], search, unstable=_ORDERED),
            SEARCH_WITH: Signature(_INPUTS, search_with, is_probed=False),
        }
        if reranker := self._reranker:
            found[RERANK] = Signature(
                [roles.QUERY, roles.DOCUMENT],
                lambda _, columns: {"score": reranker(columns["query"], columns["document"])},
            )
        return super().signatures() | found

    def _traced_search(self, network: Towers) -> Any:
        embed = functools.partial(self.reading.query_vectors, network)
        search = Searcher(self._index, embed, self._reranker).search
        specs = [role_spec(role) for role in _INPUTS]
        return tf.function(lambda *inputs: search(*inputs), specs, autograph=False)
