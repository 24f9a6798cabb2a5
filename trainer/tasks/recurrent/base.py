"""The base class of the tasks that read whole words."""

import functools
from typing import TypeVar

import keras
import numpy as np
import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.errors import InputError, Problem, counted
from schemas.tasks.words import WordOptions
from trainer.io.analysis import Columns, count_categories
from trainer.layers.core import Embedding, Part
from trainer.tasks.base import Task
from trainer.tokenizers.words import Words, split_words

Options = TypeVar("Options", bound=WordOptions)


class WordTask(Task[Options]):
    """A subclass's network must keep its word embeddings in the attribute `words`."""

    @classmethod
    def split(cls, options: Options, texts: tf.Tensor) -> tf.RaggedTensor:
        return split_words(texts, options)

    @classmethod
    def analyse(cls, options: Options, columns: Columns) -> Columns:
        texts = tf.concat([columns[r.name][:, 0] for r in options.chosen_roles if r.is_text], 0)
        words = cls.split(options, texts).values
        count_categories("words", words, options.vocabulary, options.min_count)
        return super().analyse(options, columns)

    @functools.cached_property
    def words(self) -> Words:
        counts = self.context.analysis.counts("words")
        if not counts and not self._vector_rows:
            message = (
                f"no word occurs {counted(self.options.min_count, 'time')} or more. Check "
                "data.columns, add rows, or lower task.min_count."
            )
            raise InputError(Problem(message, key=("data", "train")))
        return Words(counts, list(self._vector_rows))

    def ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.words.ids(self.split(self.options, texts))

    def embedding(self) -> Embedding:
        size = self.context.vectors.manifest.size or self.options.embedding
        return Embedding(keras.initializers.TruncatedNormal(stddev=0.3)((len(self.words), size)))

    def warm_start(self, network: Part) -> WarmStart:
        if not self._vector_rows:
            return super().warm_start(network)
        variables, stored = network.named_variables(), self.context.vectors.table()
        table = variables["words/table"].numpy()
        rows = np.array([self._vector_rows.get(word, -1) for word in self.words.names])
        table *= stored.std() / table.std()  # a word without a vector should not stand out
        variables["words/table"].assign(np.where(rows[:, None] >= 0, stored[rows], table))
        new = [name for name in variables if name != "words/table"]
        return WarmStart(loaded=["words/table"], new=new)

    def too_long(self, *lengths: tf.Tensor) -> dict[str, tf.Tensor]:
        limit = self.context.model.max_length
        phrase = f"were cut to {limit} words. Raise model.max_length to read them whole."
        return {phrase: tf.reduce_max(lengths, 0) > limit}

    @functools.cached_property
    def _vector_rows(self) -> dict[str, int]:
        """Each word's row in the stored vectors.

        If lower-casing merges words, the first is used.
        """
        rows: dict[str, int] = {}
        for row, word in enumerate(self.context.vectors.manifest.words):
            rows.setdefault(word.lower() if self.options.lowercase else word, row)
        return rows
