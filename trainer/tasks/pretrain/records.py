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


class _Sentences(NamedTuple):
    ids: tf.Tensor  # [tokens]
    starts: tf.Tensor  # [sentences + 1], the index of each one's first token
    firsts: tf.Tensor  # [documents + 1], the index of each one's first sentence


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
    if tokenizer.splits_at_spaces:
        ids, sentence_starts, first_sentences = _sentence_by_sentence(tokenizer, texts, in_pairs)
    else:
        ids, sentence_starts, first_sentences = _document_by_document(tokenizer, texts)
    room = max_length - tokenizer.overhead(1 + in_pairs)

    def cut(
        tokens: np.ndarray, starts: np.ndarray, firsts: np.ndarray, key: np.ndarray
    ) -> np.ndarray:
        words = np.append(np.flatnonzero(~continues_word.take(tokens)), len(tokens))
        batch = spans.Batch(starts[firsts].tolist(), np.unique(starts).tolist(), words.data)
        draw = random.Random(key.tobytes())
        cuts = (batch.pairs(room, draw) if in_pairs else batch.singles(room) for _ in range(copies))
        return np.array([number for parts in cuts for part in parts for number in part], np.int32)

    # Each cut depends on the previous one, which suits plain Python. This is never exported.
    table = tf.numpy_function(
        cut, [ids, sentence_starts, first_sentences, seed], tf.int32, stateful=False
    )
    parts = spans.Parts(*tf.unstack(tf.reshape(table, [-1, len(spans.Parts._fields)]), axis=1))

    def tokens(starts: tf.Tensor, ends: tf.Tensor) -> tf.RaggedTensor:
        places = tf.ragged.range(starts, ends, row_splits_dtype=tf.int32)
        return places.with_values(tf.gather(ids, places.values))

    pieces = [tokens(parts.start, parts.end)]
    pieces += [tokens(parts.second_start, parts.second_end)] if in_pairs else []
    return Passages(sequences.join(tokenizer, pieces, max_length), parts.document, parts.is_random)


def _sentence_by_sentence(tokenizer: Tokenizer, texts: tf.Tensor, in_pairs: bool) -> _Sentences:
    """Tokenises each distinct word once, which is the faster way."""
    marked = tf.strings.regex_replace(texts, spans.SENTENCE_END, "\\1\n") if in_pairs else texts
    sentences = tf.strings.split(marked, "\n")
    words = tf.strings.split(sentences.values, " ")
    distinct, places = tf.unique(words.values)
    ids = tf.gather(tokenizer(distinct).ids, places)
    return _Sentences(ids.values, tf.gather(ids.row_splits, words.row_splits), sentences.row_splits)


def _document_by_document(tokenizer: Tokenizer, texts: tf.Tensor) -> _Sentences:
    """Tokenises whole documents, and finds their sentences by the tokens' offsets."""
    tokens = tokenizer(texts)
    marked = tf.strings.regex_replace(texts, spans.SENTENCE_END, "\\1\n")
    sentences = tf.strings.split(marked, "\n")
    # A line break that was in the text takes a character, and one that marks a sentence does not.
    lengths = tf.strings.length(sentences.values, unit="UTF8_CHAR")
    is_marked = tf.strings.regex_full_match(sentences.values, f"(?s).*{spans.SENTENCE_END}")
    offsets = tf.cumsum(tf.pad(lengths + tf.cast(~is_marked, tf.int32), [[1, 0]]))
    origins = tf.gather(tf.gather(offsets, sentences.row_splits), tokens.ids.value_rowids())
    starts = tf.searchsorted(origins + tokens.starts.values, offsets)
    return _Sentences(tokens.ids.values, starts, sentences.row_splits)
