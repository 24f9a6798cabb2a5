"""Joins a tokenizer's stages, from raw strings to ids and offsets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.files.tokenizer_json import library_normaliser
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.added_tokens import AddedTokens
from trainer.tokenizers.graph.normalisers import Step, normaliser
from trainer.tokenizers.graph.splitters import Splitter
from trainer.tokenizers.graph.text import FIRST_ADDED
from trainer.tokenizers.tokens import Tokens
from trainer.tokenizers.vocabulary import Vocabulary


class Cut(NamedTuple):
    """The tokens of some words, in order."""

    ids: tf.Tensor  # [tokens]
    splits: tf.Tensor  # [words + 1]
    firsts: tf.Tensor  # [tokens], the index of the token's first letter
    limits: tf.Tensor  # [tokens], one more than that of its last


Cutter = Callable[[tf.RaggedTensor], Cut]
"""Cuts words [words, (letters)]. A word of one point beyond Unicode must give one token."""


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

    def __call__(self, strings: tf.Tensor) -> Tokens:
        *parts, splits = self._function(strings)
        return Tokens(*(texts.ragged(part, splits) for part in parts))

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
        return [tf.ensure_shape(part, [None]) for part in parts]
