"""Turns raw documents into the unmasked inputs of records."""

import random
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.io.packing import Sequences
from trainer.tasks.pretrain import spans
from trainer.tokenizers import sequences
from trainer.tokenizers.tokenizer import Tokenizer


class Passages(NamedTuple):
    inputs: Sequences
    documents: tf.Tensor  # [records]
    is_random: tf.Tensor  # [records]


def passages(
    texts: tf.Tensor,
    tokenizer: Tokenizer,
    continues_word: np.ndarray,
    max_length: int,
    *,
    in_pairs: bool,
    copies: int,
    seed: tf.Tensor,
) -> Passages:
    """Tokenises `texts` once, and cuts them `copies` times."""
    marked = tf.strings.regex_replace(texts, spans.SENTENCE_END, "\\1\n") if in_pairs else texts
    sentences = tf.strings.split(marked, "\n")
    ids = _by_distinct_words(tokenizer, sentences.values)

    def cut(
        tokens: np.ndarray, starts: np.ndarray, firsts: np.ndarray, key: np.ndarray
    ) -> np.ndarray:
        words = np.append(np.flatnonzero(~continues_word[tokens]), len(tokens))
        batch = spans.Batch(starts[firsts].tolist(), np.unique(starts).tolist(), words.data)
        draw = random.Random(key.tobytes())
        parts = [
            part
            for _ in range(copies)
            for part in (
                batch.pairs(max_length - 3, draw) if in_pairs else batch.singles(max_length - 2)
            )
        ]
        return np.array(parts, np.int32).reshape(-1, len(spans.Parts._fields))

    # Each cut depends on the previous one, which suits plain Python. This is never exported.
    table = tf.numpy_function(
        cut, [ids.values, ids.row_splits, sentences.row_splits, seed], tf.int32, stateful=False
    )
    parts = spans.Parts(*tf.unstack(tf.reshape(table, [-1, len(spans.Parts._fields)]), axis=1))

    def tokens(starts: tf.Tensor, ends: tf.Tensor) -> tf.RaggedTensor:
        places = tf.ragged.range(starts, ends, row_splits_dtype=tf.int32)
        return places.with_values(tf.gather(ids.values, places.values))

    pieces = [tokens(parts.start, parts.end)]
    pieces += [tokens(parts.second_start, parts.second_end)] if in_pairs else []
    return Passages(sequences.join(tokenizer, pieces, max_length), parts.document, parts.is_random)


def _by_distinct_words(tokenizer: Tokenizer, texts: tf.Tensor) -> tf.RaggedTensor:
    """Returns `tokenizer(texts).ids`, faster, by tokenising each distinct word once."""
    words = tf.strings.split(texts, " ")
    distinct, places = tf.unique(words.values)
    ids = tf.gather(tokenizer(distinct).ids, places)
    splits = tf.gather(ids.row_splits, words.row_splits)
    return tf.RaggedTensor.from_row_splits(ids.values, splits, validate=False)
