"""Porter's stemmer (1980) as a graph, with the changes of its author's reference implementation."""

from collections.abc import Mapping

import tensorflow as tf

# While a word is stemmed, a `y` that is a consonant is written `Y`.
_V, _C = "[aeiouy]", "[^aeiouy]"
_HAS_VOWEL = f".*{_V}.*"
_ONE_OR_MORE = f".*{_V}{_C}.*"
"""A stem whose measure, the number of times that a consonant follows a vowel, is at least 1."""
_TWO_OR_MORE = _ONE_OR_MORE * 2
_SHORT = f"{_C}+{_V}[^aeiouywxY]"
"""A stem of measure 1 that ends in a short syllable, such as `hop`."""
_DOUBLED = "|".join(["yY", *(letter * 2 for letter in "bcdfghjkmnpqrtvwx")])


def _rules(text: str) -> dict[str, str]:
    return {old: new for old, _, new in (rule.partition(">") for rule in text.split())}


_PLURALS = _rules("sses>ss ies>i ss>ss s")
_COMPOUND = _rules(
    """ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e
    ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al
    iviti>ive biliti>ble logi>log"""
)
_DERIVED = _rules("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_SIMPLE = _rules("al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize")


def stem(words: tf.Tensor) -> tf.Tensor:
    """Returns the stem of each lower-case English word in the rank-1 `words`."""
    stems = _replace(_replace(words, "^y", "Y"), f"({_V})y", r"\1Y")
    stems = _without_tense(_step(stems, _PLURALS, ".*"))
    stems = _replace(stems, f"({_V}.*)[yY]$", r"\1i")
    stems = _step(_step(stems, _COMPOUND, _ONE_OR_MORE), _DERIVED, _ONE_OR_MORE)
    stems = tf.where(_is(stems, ".*[^st]ion"), stems, _step(stems, _SIMPLE, _TWO_OR_MORE))
    stems = tf.where(_is(stems, f"{_SHORT}e"), stems, _replace(stems, f"({_V}{_C}.*)e$", r"\1"))
    stems = tf.where(_is(stems, _TWO_OR_MORE), _replace(stems, "ll$", "l"), stems)
    return tf.where(_is(words, ".{0,2}"), words, _replace(stems, "Y", "y"))


def _step(words: tf.Tensor, rules: Mapping[str, str], condition: str) -> tf.Tensor:
    """Replaces the longest suffix in `rules`, if what precedes it matches `condition`."""
    stems = _replace(words, f"({'|'.join(rules)})$", "")
    lengths = tf.strings.length(stems)
    suffixes = tf.strings.substr(words, lengths, tf.strings.length(words) - lengths)
    chosen = tf.argmax(tf.cast(suffixes[:, None] == ["", *rules], tf.int32), 1)
    return tf.where(_is(stems, condition), stems + tf.gather(["", *rules.values()], chosen), words)


def _without_tense(words: tf.Tensor) -> tf.Tensor:
    """Removes `ed` and `ing`, and repairs the stem: `hoping` gives `hope`, and `hopping` `hop`."""
    stems = _replace(words, "(ed|ing)$", "")
    repaired = tf.where(_is(stems, f".*({_DOUBLED})"), _replace(stems, ".$", ""), stems)
    repaired = tf.where(_is(stems, f".*(at|bl|iz)|{_SHORT}"), stems + "e", repaired)
    is_removed = (stems != words) & _is(stems, _HAS_VOWEL) & ~_is(words, ".*eed")
    return tf.where(is_removed, repaired, _replace(words, f"({_V}{_C}.*ee)d$", r"\1"))


def _replace(words: tf.Tensor, pattern: str, rewrite: str) -> tf.Tensor:
    return tf.strings.regex_replace(words, pattern, rewrite)


def _is(words: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(words, pattern)
