"""Joins token ids by a tokenizer's template, such as `[CLS] text [SEP] pair [SEP]`."""

import itertools
from collections.abc import Sequence

import tensorflow as tf

from trainer.io.packing import Sequences
from trainer.io.runs import runs
from trainer.tokenizers.tokenizer import Tokenizer


def join(
    tokenizer: Tokenizer,
    parts: Sequence[tf.RaggedTensor],
    max_length: int,
    *,
    number_parts: bool = False,
) -> Sequences:
    """Joins one or two parts [rows, (tokens)] with special tokens, truncating the longer first.

    The segments are those that the encoder was trained with, and for RoBERTa they are all 0. With
    `number_parts`, they are 1 from the start of the second part, whatever the tokenizer.
    """
    template, count = tokenizer.vocabulary.template, len(parts)
    kept = _kept_lengths([p.row_lengths() for p in parts], max_length - tokenizer.overhead(count))
    # A row is a few runs of one pool, which holds the special tokens and then the parts.
    specials = [tokenizer.ids[piece] for group in template.around(count) for piece in group]
    pool = tf.concat([specials, *(part.values for part in parts)], 0)
    ones, special_places = tf.ones_like(kept[0]), itertools.count()
    starts, lengths, numbers, offset = [], [], [], len(specials)
    for number, group in enumerate(template.around(count)):
        starts += [ones * next(special_places) for _ in group]
        lengths += [ones] * len(group)
        numbers += [max(number - 1, 0)] * len(group)
        if number < count:
            starts.append(parts[number].row_starts() + offset)
            lengths.append(kept[number])
            numbers.append(number)
            offset += tf.size(parts[number].values)
    places, owners = runs(*(tf.reshape(tf.stack(side, 1), [-1]) for side in (starts, lengths)))
    segments = tf.tile(numbers if number_parts else template.segments(count), tf.shape(ones))
    ids = tf.RaggedTensor.from_row_lengths(tf.gather(pool, places), sum(lengths), validate=False)
    return Sequences(ids, ids.with_values(tf.gather(segments, owners)))


def is_cut(
    parts: Sequence[tf.RaggedTensor], max_length: int, tokenizer: Tokenizer | None = None
) -> tf.Tensor:
    """Returns whether `join` truncates each row. Without a `tokenizer`, it is BERT's template."""
    overhead = tokenizer.overhead(len(parts)) if tokenizer else len(parts) + 1
    return tf.add_n([part.row_lengths() for part in parts]) + overhead > max_length


def _kept_lengths(lengths: list[tf.Tensor], room: int) -> list[tf.Tensor]:
    # TensorFlow Text's trimmers would do this, but TensorFlow Serving before 2.20 lacks them.
    if len(lengths) == 1:
        return [tf.minimum(lengths[0], room)]
    first, second = lengths
    first_share = tf.where(first > second, room - room // 2, room // 2)
    first = tf.minimum(first, tf.maximum(first_share, room - second))
    return [first, tf.minimum(second, room - first)]
