"""The base class of `rerank` and `retrieve`, whose records are lists of documents."""

import abc
from collections.abc import Mapping
from typing import Any, TypeVar

import tensorflow as tf

from schemas.tasks.search import SearchOptions
from trainer.io.analysis import Columns
from trainer.io.batches import Features
from trainer.io.packing import Sequences
from trainer.metrics.ranking import RankingMetrics
from trainer.tasks.base import Context, Outputs, Signature
from trainer.tasks.bert import BertTask
from trainer.tasks.search.lists import LAYOUT, Grouping
from trainer.tokenizers.tokenizer import Tokens
from trainer.tokenizers.windows import NO_SCORE, Windows

Options = TypeVar("Options", bound=SearchOptions)


class SearchTask(BertTask[Options]):
    """Each row is one list: `query` is a text, and the other columns are ragged.

    `document` holds token ids [rows, (documents), (tokens)], because a document is tokenised once,
    however many lists it is in.
    """

    metrics: RankingMetrics
    query_length: int
    max_windows: int

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self.layout = LAYOUT
        self.metrics = RankingMetrics(list(self.directions), options.relevant_from)

    @abc.abstractmethod
    def windows(self, queries: tf.RaggedTensor, ids: tf.RaggedTensor) -> tuple[Sequences, Windows]:
        """Returns the encoder's inputs for documents, given the query's ids for each document."""

    @abc.abstractmethod
    def score(self, network: Any, columns: Columns) -> Outputs:
        """Scores raw pairs of a query and a document."""

    def encode(self, columns: Columns) -> Features:
        inputs, cut = self._list_windows(columns)
        splits = tf.gather(tf.pad(tf.cumsum(cut.counts), [[1, 0]]), columns["document"].row_splits)

        def by_row(values: Any) -> tf.RaggedTensor:
            return tf.RaggedTensor.from_row_splits(values, splits, validate=False)

        return {"windows": Sequences(*map(by_row, inputs)), "window_number": by_row(cut.numbers)}

    def targets(self, columns: Columns) -> Features:
        return {
            name: columns[name]
            for name in ("label", "document_weight", "document_key", "positive_key")
        }

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        is_long = self.tokenizer(columns["query"]).ids.row_lengths() > self.query_length
        return {"query": is_long, "document": self._list_windows(columns)[1].unread > 0}

    @property
    def cut_warning(self) -> str | None:
        """The warning about documents that are longer than their windows, after their count."""
        windows = "1 window" if self.max_windows == 1 else f"{self.max_windows} windows"
        return f"were cut after {windows}. Raise task.max_windows to read them whole."

    def validation_batch(self, batch_size: int) -> int:
        # A validation list is several times as long as a training one.
        return max(batch_size // 4, 1)

    def answers(self, outputs: Outputs) -> Outputs:
        return {"score": outputs["score"]}  # [documents]

    def signatures(self) -> dict[str, Signature]:
        return {**super().signatures(), "serving_default": Signature(self.inputs, self.score)}

    def arrange(self, ids: Mapping[str, tf.RaggedTensor]) -> Mapping[str, Sequences]:
        return {"windows": self.windows(ids["query"], ids["document"])[0]}

    @property
    def can_explain(self) -> bool:
        return True

    @property
    def most_tokens(self) -> int:
        return self.query_length + self.max_windows * self.context.model.max_length

    def passages(
        self, texts: tf.Tensor, tokens: Tokens, cut: Windows, scores: tf.Tensor
    ) -> Outputs:
        """Returns each document's best passage and all its windows, given `scores` [windows]."""
        best = Grouping(cut.owners, cut.numbers, tf.size(cut.counts)).best(scores)
        start, end = (tf.gather(places, best) for places in cut.spans(tokens))
        characters = tf.strings.unicode_decode(texts, "UTF-8").with_row_splits_dtype(tf.int32)
        rows = tf.range(tf.size(best))
        passage = cut._replace(owners=rows, starts=start, ends=end).pieces(characters)
        return {
            "start": start,
            "end": end,
            "passage": tf.strings.unicode_encode(passage, "UTF-8"),
            "window_scores": cut.table(scores, self.max_windows, NO_SCORE),
            **self.extents(tokens, cut),
        }

    def extents(self, tokens: Tokens, cut: Windows) -> Outputs:
        starts, ends = cut.spans(tokens)
        return {
            "window_starts": cut.table(starts, self.max_windows, -1),
            "window_ends": cut.table(ends, self.max_windows, -1),
            "windows": cut.counts,
            "unread_tokens": cut.unread,
        }

    def _list_windows(self, columns: Columns) -> tuple[Sequences, Windows]:
        documents = columns["document"]
        queries = tf.gather(self.tokenizer(columns["query"]).ids, documents.value_rowids())
        return self.windows(queries, documents.values)
