"""The base class of `rerank` and `retrieve`, whose records are lists of documents."""

import abc
import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.tasks.search import SearchOptions
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import Usage
from trainer.io.analysis import Columns
from trainer.io.batches import Features
from trainer.io.packing import Sequences
from trainer.io.substrings import substrings
from trainer.metrics.ranking import RankingMetrics
from trainer.tasks.base import Context, Outputs, Signature
from trainer.tasks.bert import BertTask
from trainer.tasks.search.lists import LAYOUT, Grouping
from trainer.tasks.search.prefixes import Prefix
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
        usage = self.saved_usage
        self.prefix_texts = {
            "query": _first(options.query_prefix, usage.query_prefix),
            "document": _first(options.document_prefix, usage.document_prefix),
        }

    @property
    def saved_usage(self) -> Usage:
        """What the checkpoint says of its use, as far as that applies to this task."""
        return self.context.encoder.usage

    @functools.cached_property
    def prefixes(self) -> dict[str, Prefix]:
        return {role: Prefix(self.tokenizer, text) for role, text in self.prefix_texts.items()}

    def tokens(self, role: str, texts: tf.Tensor) -> Tokens:
        """Tokenises queries or documents. `windows` adds the constant ids of their prefixes."""
        return self.prefixes[role].tokens(texts)

    def lead(self, role: str) -> str:
        return self.prefixes[role].lead

    def check_room(self, query: int, document: int) -> None:
        """Raises `InputError` if a prefix fills all of the tokens that a text may have."""
        for role, room in (("query", query), ("document", document)):
            if self.prefix_texts[role] and (length := self.prefixes[role].length) >= room:
                message = (
                    f"has {length} tokens, and a {role} may have only {room}. Shorten it, or raise "
                    "model.max_length."
                )
                raise InputError(Problem(message, key=("task", f"{role}_prefix")))

    def as_encoder(self) -> Pretrained:
        encoder = super().as_encoder()
        prefixes = {f"{role}_prefix": text for role, text in self.prefix_texts.items()}
        return replace(encoder, usage=encoder.usage.model_copy(update=prefixes))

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
        room = self.query_length - len(self.prefixes["query"].ids)
        is_long = self.tokens("query", columns["query"]).ids.row_lengths() > room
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
        return {
            "start": start,
            "end": end,
            "passage": substrings(texts, start, end),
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
        queries = tf.gather(self.tokens("query", columns["query"]).ids, documents.value_rowids())
        return self.windows(queries, documents.values)


def _first(chosen: str | None, saved: str) -> str:
    return saved if chosen is None else chosen
