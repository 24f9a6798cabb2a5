"""A batch of texts as one vector of code points, and the edits that keep its offsets true."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

# The operation's wrapper takes as long to trace as all the rest of a tokenizer.
from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops

from trainer.io.runs import runs
from trainer.io.stand_ins import replaceable
from trainer.tokenizers import characters

BREAK = characters.POINTS
"""A point that ends a text or a word and gives no token."""
FIRST_ADDED = BREAK + 1
"""The point `FIRST_ADDED + id` stands for a whole added token."""
LONGEST_RUN = 1024
"""The most characters that a step treats as a whole, which keeps its time linear."""


class Text(NamedTuple):
    """Code points, and the span of the batch's raw characters that each one came from."""

    points: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor

    def take(self, places: tf.Tensor) -> "Text":
        return Text(*(tf.gather(part, places) for part in self))

    def replace(self, firsts: tf.Tensor, limits: tf.Tensor, new: tf.RaggedTensor) -> "Text":
        """Replaces each of the disjoint spans from `firsts` to `limits` by a row of `new`."""
        size = tf.size(self.points)
        counts = tf.ones_like(self.points)
        counts = put(counts, runs(firsts, limits - firsts)[0], 0)
        counts = put(counts, firsts, new.row_lengths())
        places, owners = runs(put(tf.range(size), firsts, size + new.row_starts()), counts)
        ends = put(self.ends, firsts, tf.gather(self.ends, limits - 1))
        points = tf.gather(tf.concat([self.points, new.values], 0), places)
        return Text(points, tf.gather(self.starts, owners), tf.gather(ends, owners))

    def prefixed(self, where: tf.Tensor, point: int) -> "Text":
        """Inserts `point`, with an empty span, before each point for which `where` holds."""
        extra = tf.cast(where, tf.int32)
        is_new, owners = runs(-extra, 1 + extra)
        old = self.take(owners)
        return Text(
            tf.where(is_new < 0, point, old.points),
            old.starts,
            tf.where(is_new < 0, old.starts, old.ends),
        )

    def split(self, pattern: str) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the matches of an RE2 pattern and the strings between, with their spans."""
        # The operation stops reading at a zero byte.
        points = tf.where(self.points == 0, BREAK, self.points)
        whole, group = encode(points, tf.stack([0, tf.size(points)])), f"({pattern})"
        parts = gen_regex_split_ops.regex_split_with_offsets(whole, group, group)[0]
        lengths = tf.strings.length(parts, unit="UTF8_CHAR")
        limits = tf.cumsum(lengths)
        return parts, limits - lengths, limits


def read(texts: tf.Tensor) -> tuple[Text, tf.Tensor]:
    """Returns `texts` with a `BREAK` after each, and the row splits of those characters."""
    decoded = decode(texts + " ")
    places = tf.range(tf.size(decoded.values))
    points = put(decoded.values, decoded.row_limits() - 1, BREAK)
    return Text(points, places, places + 1), decoded.row_splits


def encode(points: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    """Returns a string for each row. Noncharacters and points beyond Unicode become U+FFFD."""
    return tf.raw_ops.UnicodeEncode(
        input_values=points, input_splits=splits, output_encoding="UTF-8"
    )


@replaceable
def decode(strings: tf.Tensor) -> tf.RaggedTensor:
    splits, points = tf.raw_ops.UnicodeDecode(
        input=strings, input_encoding="UTF-8", Tsplits=tf.int32
    )
    return ragged(points, splits)


def ragged(values: tf.Tensor, splits: tf.Tensor) -> tf.RaggedTensor:
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def row_splits(opens: tf.Tensor) -> tf.Tensor:
    """Returns the row splits of rows that start wherever `opens` holds."""
    return indices(tf.concat([opens, [True]], 0))


def limited(opens: tf.Tensor) -> tf.Tensor:
    """Returns `opens` with further starts, so that no row is longer than `LONGEST_RUN`."""
    splits = row_splits(opens)
    positions, _ = runs(tf.zeros_like(splits[1:]), splits[1:] - splits[:-1])
    return tf.bitwise.bitwise_and(positions, LONGEST_RUN - 1) == 0


def indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.squeeze(tf.where(mask), 1), tf.int32)


def put(vector: tf.Tensor, places: tf.Tensor, values: tf.Tensor | int) -> tf.Tensor:
    """Returns `vector` with `values` at `places`."""
    values = tf.fill(tf.shape(places), values) if isinstance(values, int) else values
    return tf.tensor_scatter_nd_update(vector, tf.expand_dims(places, 1), values)


def before(values: tf.Tensor, first: int, steps: int = 1) -> tf.Tensor:
    """Returns the value `steps` places before each, or `first` where there is none."""
    return tf.concat([[first] * steps, values], 0)[:-steps]


def after(values: tf.Tensor, last: int, steps: int = 1) -> tf.Tensor:
    """Returns the value `steps` places after each, or `last` where there is none."""
    return tf.concat([values, [last] * steps], 0)[steps:]


def nearest(values: tf.Tensor, where: tf.Tensor, default: int, *, later: bool) -> tf.Tensor:
    """Returns the value at the nearest place where `where` holds, at or before each, or after."""
    found = tf.gather(values, indices(where))
    counts = tf.cumsum(tf.cast(where, tf.int32), exclusive=later)
    return tf.gather(tf.concat([found, [default]] if later else [[default], found], 0), counts)


def utf8_sizes(points: tf.Tensor) -> tf.Tensor:
    """Returns each point's number of bytes. A point beyond Unicode gets 5."""
    limits = [[0, 0x80, 0x800, 0x10000, BREAK]]
    return tf.squeeze(tf.raw_ops.UpperBound(sorted_inputs=limits, values=points[None]), 0)


def kept(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return tf.gather_nd(values, tf.where(mask))


def while_any(step: Callable[..., list[tf.Tensor]], start: list[tf.Tensor]) -> list[tf.Tensor]:
    """Repeats `step` on a state of vectors, until the first of them is empty."""
    shapes = [tf.TensorShape([None])] * len(start)
    return tf.while_loop(
        lambda letters, *_: tf.size(letters) > 0, step, start, shapes, parallel_iterations=1
    )
