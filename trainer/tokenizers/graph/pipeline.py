"""Joins a tokenizer's stages, from raw strings to ids and offsets."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers import unicode_data
from trainer.tokenizers.files.tokenizer_json import library_normaliser
from trainer.tokenizers.graph import prefixes
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.added_tokens import AddedTokens
from trainer.tokenizers.graph.normalisers import Step, normaliser
from trainer.tokenizers.graph.splitters import Splitter
from trainer.tokenizers.graph.tables import classes
from trainer.tokenizers.graph.text import BREAK, FIRST_ADDED, Text
from trainer.tokenizers.tokens import Tokens
from trainer.tokenizers.vocabulary import Vocabulary


class Cut(NamedTuple):
    """The tokens of some words, in order."""

    ids: tf.Tensor  # [tokens]
    splits: tf.Tensor  # [words + 1]
    firsts: tf.Tensor  # [tokens], the index of the token's first letter
    limits: tf.Tensor  # [tokens], one more than that of its last


class Cutter(Protocol):
    """One kind of tokenizer's way to cut words into pieces."""

    @property
    def reach(self) -> int | None:
        """How many letters after a token can affect it, or None if there is no bound."""

    def __call__(self, words: tf.RaggedTensor) -> Cut:
        """Cuts words [words, (letters)]. One point beyond Unicode must give one token."""


class Pipeline:
    """Finds added tokens, normalises, splits into words, and has `cutter` cut each word."""

    def __init__(self, vocabulary: Vocabulary, ids: Mapping[str, int], cutter: Cutter) -> None:
        tokens = vocabulary.added_tokens
        if vocabulary.splits_special_tokens:
            tokens = [token for token in tokens if not token.special]
        if vocabulary.splitting.rule not in ("bytes", "none"):
            # The white space goes anyway.
            tokens = [t.model_copy(update={"lstrip": False, "rstrip": False}) for t in tokens]
        raw = {token.content: token for token in tokens if not token.normalized}
        self._steps: list[Step] = [AddedTokens(raw, ids)] if raw else []
        self._steps += [normaliser(n, vocabulary.normalisation) for n in vocabulary.normalisers]
        if late := [token for token in tokens if token.normalized]:
            normalise = library_normaliser(vocabulary)
            spelt = {normalise(token.content): token for token in reversed(late)}
            if spelt := {spelling: token for spelling, token in spelt.items() if spelling}:
                self._steps.append(AddedTokens(spelt, ids))
        self._splitter, self._cutter = Splitter(vocabulary.splitting), cutter
        # One function, so that all of an export's signatures share one trace.
        self._function = tf.function(self._run, [tf.TensorSpec([None], tf.string)], autograph=False)
        specs = [tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)]
        self._first_tokens = tf.function(self._run_first, specs, autograph=False)
        self.reach = cutter.reach and prefixes.reach(vocabulary, cutter.reach)
        self._spaces = classes(unicode_data.SPACE)
        self._blanks = [
            BREAK,
            *(FIRST_ADDED + ids[t.content] for t in tokens if t.content.isspace()),
        ]

    def __call__(self, strings: tf.Tensor, most_tokens: int | None = None) -> Tokens:
        if most_tokens is None:
            *parts, splits = self._function(strings)[:4]
        else:
            *parts, splits = self._first_tokens(strings, most_tokens)
        return Tokens(*(texts.ragged(part, splits) for part in parts))

    def _run_first(self, strings: tf.Tensor, count: tf.Tensor) -> list[tf.Tensor]:
        if self.reach:
            strings = prefixes.shortened(strings, count, self.reach, self._letters_after)
        *parts, splits = self._function(strings)[:4]
        lengths = tf.minimum(splits[1:] - splits[:-1], count)
        places, _ = runs(splits[:-1], lengths)
        return [*(tf.gather(part, places) for part in parts), tf.cumsum(tf.pad(lengths, [[1, 0]]))]

    def _letters_after(self, strings: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Returns how many letters follow each text's first `count` tokens. 0 if it has fewer."""
        _, _, ends, splits, text_splits, letter_starts = self._function(strings)
        has_more = splits[1:] - splits[:-1] > count
        ends = tf.gather(tf.pad(ends, [[1, 0]]), tf.where(has_more, splits[:-1] + count, 0))
        first, limit = (
            tf.searchsorted(letter_starts, place)
            for place in (text_splits[:-1] + ends, text_splits[1:])
        )
        return tf.where(has_more, limit - first, 0)

    def _letter_starts(self, text: Text) -> tf.Tensor:
        """Returns where each normalised character other than white space starts in the batch."""
        is_blank = tf.reduce_any(text.points[:, None] == self._blanks, 1)
        return texts.kept(text.starts, (self._spaces(text.points) == 0) & ~is_blank)

    def _run(self, strings: tf.Tensor) -> list[tf.Tensor]:
        text, text_splits = texts.read(strings)
        for step in self._steps:
            text = step(text)
        letters, word_splits = self._splitter(text)
        cut = self._cutter(texts.ragged(letters.points, word_splits))

        word_firsts = word_splits[:-1]
        added = tf.gather(letters.points, word_firsts) - FIRST_ADDED
        found = texts.indices(added >= 0)
        ids = texts.put(cut.ids, tf.gather(cut.splits, found), tf.gather(added, found))

        words_before = tf.searchsorted(tf.gather(letters.starts, word_firsts), text_splits)
        splits = tf.gather(cut.splits, words_before)
        _, owners = runs(splits[:-1], splits[1:] - splits[:-1])
        origins = tf.gather(text_splits, owners)
        starts, ends = (
            tf.gather(letters.starts, cut.firsts),
            tf.gather(letters.ends, cut.limits - 1),
        )
        parts = [ids, tf.minimum(starts, ends) - origins, ends - origins, splits]
        parts += [text_splits, self._letter_starts(text)]
        return [tf.ensure_shape(part, [None]) for part in parts]
