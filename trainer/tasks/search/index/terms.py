"""Turns texts into BM25's terms. Documents and queries both go through this one graph."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
import tensorflow_text

from schemas.artifacts.index import Stemming
from trainer.tasks.search.index import porter

PREFIX_LETTERS = 5
"""How much of a word `prefix` keeps. This suits most languages that inflect at a word's end."""
STOP_WORDS = """
    a about am an and any are as at be been being but by can could did do does doing for from had
    has have having he her here him his how i if in into is it its me my of on or our shall she
    should so some such than that the their them then there these they this those to was we were
    what when where which while who whom whose why will with would you your
""".split()  # noqa: SIM905
"""Question words are rare in documents, so BM25 would otherwise give them a high weight."""
_CLITIC = r"(?i)([\pL\pN])['’](?:s|d|m|t|ll|re|ve)\b"
"""These letters are no stop words, since they matter on their own, as in vitamin D or T cells."""
# Words such as `a`, `in`, `is` and `was` are common in other languages too.
_ONLY_ENGLISH = {"the", "and", "of", "with", "that", "this", "from", "are", "you", "it", "to"}
_ENGLISH_SHARE = 0.04
# Korean has spaces, but joins particles to its words. U+30FC lengthens a Japanese vowel.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LARGEST = np.iinfo(np.int64).max


def terms(texts: tf.Tensor, stemming: Stemming) -> tf.RaggedTensor:
    """Returns each text's terms [texts, (terms)].

    They are its stemmed words, and in a script without spaces each character and each two in a row.
    """
    plain = _plain(texts, drops_clitics=stemming == "english")
    words = tf.strings.split(tf.strings.regex_replace(plain, f"[{_UNSPACED}]", " "))
    runs = tf.strings.split(tf.strings.regex_replace(plain, f"[^{_UNSPACED}]+", " "))
    return tf.concat([_stemmed(words, stemming), _short_sequences(runs)], 1)


def term_ids(texts: tf.Tensor, stemming: Stemming) -> tf.RaggedTensor:
    """Returns a 63-bit fingerprint of each of `terms`, which is the same on every machine."""
    found = terms(texts, stemming)
    return found.with_values(tf.strings.to_hash_bucket_fast(found.values, _LARGEST))


@functools.cache
def traced(stemming: Stemming) -> Callable[[Sequence[str]], tf.RaggedTensor]:
    """Returns `term_ids` as a function of Python texts, traced once."""
    spec = [tf.TensorSpec([None], tf.string)]
    function = tf.function(lambda texts: term_ids(texts, stemming), spec, autograph=False)
    return lambda texts: function(tf.constant(texts, tf.string))


def suitable_stemming(texts: Sequence[str]) -> Stemming:
    """Returns `english` if enough of the words occur in no other language, or else `prefix`."""
    words = [word for text in texts for word in text.casefold().split()]
    share = sum(word in _ONLY_ENGLISH for word in words) / max(len(words), 1)
    return "english" if share >= _ENGLISH_SHARE else "prefix"


def _plain(texts: tf.Tensor, drops_clitics: bool) -> tf.Tensor:
    """Folds case, width and accents, and puts a space in place of all but letters and digits."""
    valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    if drops_clitics:
        valid = tf.strings.regex_replace(valid, _CLITIC, r"\1")
    apart = tensorflow_text.normalize_utf8(tensorflow_text.case_fold_utf8(valid), "NFD")
    bare = tf.strings.regex_replace(apart, r"[\x{300}-\x{36F}]", "")
    joined = tensorflow_text.normalize_utf8(bare, "NFC")
    return tf.strings.regex_replace(joined, r"[^\pL\pM\pN]+", " ")


def _stemmed(words: tf.RaggedTensor, stemming: Stemming) -> tf.RaggedTensor:
    if stemming == "none":
        return words
    distinct, places = tf.unique(words.values)
    if stemming == "prefix":
        # A word with a digit is a code, all of which matters.
        pattern = rf"^([\pL\pM]{{{PREFIX_LETTERS}}})[\pL\pM]+$"
        stems = tf.strings.regex_replace(distinct, pattern, r"\1")
        return words.with_values(tf.gather(stems, places))
    is_stop = tf.strings.regex_full_match(distinct, "|".join(STOP_WORDS))
    stems = tf.gather(tf.where(is_stop, "", porter.stem(distinct)), places)
    return _without_empty(stems, words.value_rowids(), words.nrows())


def _short_sequences(runs: tf.RaggedTensor) -> tf.RaggedTensor:
    """Returns the characters of each run, with their marks, and the pairs of neighbours."""
    letters = tf.strings.split(tf.strings.regex_replace(runs.values, r"(\PM\pM*)", r"\1 "))
    singles, owners = letters.values, letters.value_rowids()
    has_next = owners == tf.concat([owners, [-1]], 0)[1:]
    pairs = tf.where(has_next, singles + tf.concat([singles, [""]], 0)[1:], "")
    both = tf.reshape(tf.stack([singles, pairs], 1), [-1])
    return _without_empty(both, tf.repeat(tf.gather(runs.value_rowids(), owners), 2), runs.nrows())


def _without_empty(values: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.RaggedTensor:
    kept = tf.squeeze(tf.where(values != ""), 1)
    splits = tf.searchsorted(tf.gather(rows, kept), tf.range(count + 1), out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(tf.gather(values, kept), splits, validate=False)
