"""The tokenizer of an encoder, as tasks, record builders and exports see it."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

import numpy as np

from trainer.io.stand_ins import replaceable
from trainer.tokenizers.spelling import WordEdges, spellings, word_edges
from trainer.tokenizers.tokens import Tokens
from trainer.tokenizers.vocabulary import MASK, MAX_WORD_LENGTH, Vocabulary

if TYPE_CHECKING:
    import tensorflow as tf

    from trainer.tokenizers.graph.pipeline import Pipeline

__all__ = ["MAX_WORD_LENGTH", "Tokenizer", "Tokens"]


class Tokenizer:
    """Turns raw text into token ids and character offsets, as a TensorFlow graph.

    TensorFlow is imported, and the tables are built, at the first call.

    Attributes:
        vocabulary: The tokenizer's whole description, as plain data.
        pieces: The name of each id.
        ids: The id of each name.
        unknown_id: The id of text that the vocabulary cannot spell.
        pad_id: The id that other libraries pad with, or `unknown_id` if there is none.
        mask_id: The id that hides a token from a masked language model, if there is one.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.pieces = vocabulary, vocabulary.pieces
        self.ids = dict(zip(self.pieces, range(len(self.pieces)), strict=True))
        self.unknown_id = self.ids[vocabulary.unknown]
        self.pad_id = self.ids.get(vocabulary.pad, self.unknown_id)
        self.mask_id = self.ids.get(vocabulary.mask)

    @replaceable
    def __call__(self, texts: tf.Tensor, most_tokens: int | None = None) -> Tokens:
        """Tokenises rank-1 `texts`. A graph that reads only `ids` does not compute the offsets.

        With `most_tokens`, it returns only that many of each text's first tokens, and reads little
        more of a long text than those need.
        """
        return self._graph(texts, most_tokens)

    @property
    def reach(self) -> int | None:
        """How many letters before a cut in a text can get other tokens, if that has a bound."""
        return self._graph.reach

    def with_own_masks(self, texts: tf.Tensor) -> tf.Tensor:
        """Respells each `[MASK]` as this tokenizer's mask, so a request suits any encoder."""
        import tensorflow as tf

        if (mask := self.vocabulary.mask) == MASK:
            return texts
        return tf.strings.regex_replace(texts, re.escape(MASK), mask.replace("\\", "\\\\"))

    def overhead(self, parts: int) -> int:
        """Returns how many special tokens `sequences.join` puts around one or two parts."""
        return sum(map(len, self.vocabulary.template.around(parts)))

    def leading(self, parts: int) -> int:
        """Returns how many of those special tokens stand before the first part."""
        return len(self.vocabulary.template.around(parts)[0])

    def segment_count(self, parts: int) -> int:
        """Returns how many segment embeddings an input of one or two parts needs."""
        return max(self.vocabulary.template.segments(parts)) + 1

    @property
    def splits_at_spaces(self) -> bool:
        """Whether a text cut at white space or after punctuation gives the same ids as whole."""
        vocabulary = self.vocabulary
        is_plain = all(step["type"] == "BertNormalizer" for step in vocabulary.normalisers)
        has_breaks = any(re.search(r"[\s。！？]", token.content) for token in vocabulary.added)
        return is_plain and vocabulary.splitting.rule == "bert" and not has_breaks

    @functools.cached_property
    def is_special(self) -> np.ndarray:
        """Whether each id is a special token, which stands for no text that a model could learn."""
        special = {token.content for token in self.vocabulary.added_tokens if token.special}
        return np.array([piece in special for piece in self.pieces])

    @functools.cached_property
    def word_edges(self) -> WordEdges:
        """Which ids join their neighbours into words."""
        return word_edges(self.vocabulary)

    @functools.cached_property
    def spellings(self) -> list[str]:
        """Each id as a reader would write it. Only word piece marks its place in a word."""
        return spellings(self.vocabulary)

    @functools.cached_property
    def _graph(self) -> Pipeline:
        import tensorflow as tf

        from trainer.tokenizers.graph.pipeline import Pipeline
        from trainer.tokenizers.kinds import KINDS

        with tf.init_scope():
            cutter = KINDS[self.vocabulary.kind](self.vocabulary, self.ids)
            return Pipeline(self.vocabulary, self.ids, cutter)
