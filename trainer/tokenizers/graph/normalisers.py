"""The steps that normalise text. Each does what the `tokenizers` step of its name does."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from trainer.io.runs import runs
from trainer.tokenizers import characters, unicode_data
from trainer.tokenizers.characters import Replacements, members
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.charsmap import read_charsmap
from trainer.tokenizers.graph.matching import literal
from trainer.tokenizers.graph.tables import Ranges, Table, classes
from trainer.tokenizers.graph.text import BREAK, Text
from trainer.tokenizers.vocabulary import Normalisation

Step = Callable[[Text], Text]
_EXTEND, _PREPEND, _CONTROL = 1, 2, 3
_LONGEST_KEY = 5
"""`tokenizers` looks a grapheme up as a whole only if it has at most this many bytes."""


def normaliser(step: Mapping[str, Any], normalisation: Normalisation) -> Step:
    """Returns the graph of one of a vocabulary's `normalisers`."""
    match step["type"]:
        case "BertNormalizer":
            changes = characters.bert_changes(normalisation, step.get("clean_text", True))
            return ByCharacter(characters.replacements(*changes))
        case "Lowercase":
            return ByCharacter(characters.replacements(characters.lower_case()))
        case "StripAccents":
            entries = members(unicode_data.MARK) * characters.DROPPED
            return ByCharacter(characters.replacements({}, entries))
        case "Precompiled":
            return Precompiled(read_charsmap(step["precompiled_charsmap"], _LONGEST_KEY))
        case "Replace":
            pattern = step["pattern"].get("Regex") or literal(step["pattern"]["String"])
            return Replace(pattern, step["content"])
        case "Strip":
            return Strip(step["strip_left"], step["strip_right"])
        case form:
            return UnicodeForm(form)


class ByCharacter:
    """Replaces each character by any number of others."""

    def __init__(self, tables: Replacements) -> None:
        self._entries = Ranges(tables.entries, characters.KEPT)
        self._starts, self._lengths, self._points = map(
            tf.constant, (tables.starts[:-1], np.diff(tables.starts), tables.points)
        )

    def __call__(self, text: Text) -> Text:
        return self._replaced(text, self._entries(text.points))

    def _replaced(self, text: Text, entries: tf.Tensor) -> Text:
        places, owners = runs(tf.gather(self._starts, entries), tf.gather(self._lengths, entries))
        text, points = text.take(owners), tf.gather(self._points, places)
        return text._replace(points=tf.where(points == characters.SAME, text.points, points))


class Precompiled(ByCharacter):
    """SentencePiece's table of replacements, as `tokenizers` applies it.

    A short grapheme becomes the replacement of its shortest prefix that has one. Any other is
    replaced one character at a time.
    """

    def __init__(self, changes: Mapping[str, str]) -> None:
        super().__init__(characters.replacements(changes))
        longer = {key: n for n, key in enumerate(changes, characters.SPACED + 1) if len(key) > 1}
        keys = [sum(ord(c) << 21 * place for place, c in enumerate(key)) for key in longer]
        self._longer = Table(np.array(keys, np.int64), np.array([*longer.values()], np.int32), 0)
        self._classes = classes(
            unicode_data.GRAPHEME_EXTEND,
            unicode_data.GRAPHEME_PREPEND,
            unicode_data.GRAPHEME_CONTROL,
            beyond=_CONTROL,
        )

    def __call__(self, text: Text) -> Text:
        points, entries = text.points, self._entries(text.points)
        kinds = self._classes(points)
        previous = texts.before(kinds, _CONTROL)
        joins = (kinds == _EXTEND) & (previous != _CONTROL)
        joins |= (previous == _PREPEND) & (kinds != _CONTROL)
        joins |= (points == ord("\n")) & (texts.before(points, 0) == ord("\r"))
        splits = texts.row_splits(~joins)
        offsets = tf.gather(tf.cumsum(tf.pad(texts.utf8_sizes(points), [[1, 0]])), splits)
        lengths = splits[1:] - splits[:-1]
        short = texts.indices((lengths > 1) & (offsets[1:] - offsets[:-1] <= _LONGEST_KEY))
        firsts, lengths = tf.gather(splits, short), tf.gather(lengths, short)

        # Such a grapheme has two or three characters, and a `BREAK` always follows the last.
        one, two, three = (tf.cast(tf.gather(points, firsts + n), tf.int64) for n in range(3))
        pairs = one + two * (1 << 21)
        triples = self._longer(tf.where(lengths > 2, pairs + three * (1 << 42), 0))
        found = tf.gather(entries, firsts)
        for longer in (self._longer(pairs), triples):
            found = tf.where(found == characters.KEPT, longer, found)
        hits = texts.indices(found != characters.KEPT)
        firsts, lengths, found = (tf.gather(part, hits) for part in (firsts, lengths, found))
        entries = texts.put(entries, runs(firsts, lengths)[0], characters.DROPPED)
        ends = texts.put(text.ends, firsts, tf.gather(text.ends, firsts + lengths - 1))
        return self._replaced(text._replace(ends=ends), texts.put(entries, firsts, found))


class UnicodeForm:
    """NFC, NFD, NFKC or NFKD, by ICU.

    ICU sees only the clusters that the form can change. That keeps the offsets, and keeps ICU from
    the characters that are too new for `tokenizers`.
    """

    def __init__(self, form: str) -> None:
        self._form = form
        follows = members(unicode_data.COMPOSES_BACKWARD)
        changes = members(unicode_data.DECOMPOSES_COMPATIBLY) | follows
        known = changes | members(unicode_data.COMPOSES_FORWARD)
        # 1 may take a mark, 2 may also change by itself, and 3 may also join what precedes it.
        self._levels = Ranges(known.astype(np.int8) + changes + follows, 0)

    def __call__(self, text: Text) -> Text:
        levels = self._levels(text.points)
        joins = (levels == 3) & (texts.before(levels, 0) > 0)
        splits = texts.row_splits(texts.limited(~joins))
        firsts, limits = splits[:-1], splits[1:]
        chosen = texts.indices(tf.gather(levels, limits - 1) > 1)
        firsts, limits = tf.gather(firsts, chosen), tf.gather(limits, chosen)
        clusters = texts.encode(
            tf.gather(text.points, runs(firsts, limits - firsts)[0]),
            tf.cumsum(tf.pad(limits - firsts, [[1, 0]])),
        )
        new = texts.decode(tf_text.normalize_utf8(clusters, self._form))
        return text.replace(firsts, limits, new)


class Replace:
    """Replaces each match of an RE2 pattern, which must not match U+FFFD or nothing."""

    def __init__(self, pattern: str, content: str) -> None:
        self._pattern, self._content = pattern, content

    def __call__(self, text: Text) -> Text:
        parts, firsts, limits = text.split(self._pattern)
        found = texts.indices(tf.strings.regex_full_match(parts, self._pattern))
        new = texts.decode(tf.fill(tf.shape(found), self._content))
        return text.replace(tf.gather(firsts, found), tf.gather(limits, found), new)


class Strip:
    """Drops white space at the start or the end of a text, and beside its added tokens."""

    def __init__(self, left: bool, right: bool) -> None:
        self._sides = [later for later, strips in ((False, left), (True, right)) if strips]
        self._is_space = Ranges(members(unicode_data.SPACE), False)

    def __call__(self, text: Text) -> Text:
        is_kept = ~self._is_space(text.points)
        is_inner = tf.ones_like(is_kept)
        for later in self._sides:
            is_inner &= texts.nearest(text.points, is_kept, BREAK, later=later) < BREAK
        return text.take(texts.indices(is_kept | is_inner))
