"""Lookups in constant tensors. TensorFlow's hash tables would need initialising in each server."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.tokenizers import characters

_LARGEST = np.iinfo(np.int64).max


class Table:
    """Maps int64 keys to values by binary search. Of equal keys, the last one counts."""

    def __init__(self, keys: np.ndarray, values: np.ndarray, default: float) -> None:
        order = np.argsort(keys)
        keys = keys[order].astype(np.int64)
        firsts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
        lasts = np.maximum.reduceat(order, firsts) if len(keys) else order
        self._keys = tf.constant(np.append(keys[firsts], _LARGEST)[None])
        self._values = tf.constant(np.append(values[lasts], default).astype(values.dtype))
        self._default = default

    def __call__(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns the value of each of the rank-1 `keys`."""
        places = tf.raw_ops.LowerBound(sorted_inputs=self._keys, values=keys[None])
        is_found = tf.squeeze(tf.gather(self._keys, places, axis=1), [0, 1]) == keys
        return tf.where(is_found, tf.gather(self._values, tf.squeeze(places, 0)), self._default)


class StringTable:
    """Maps strings to numbers, by their 63-bit fingerprints. Other strings get -1."""

    def __init__(self, keys: Sequence[str], values: Sequence[int]) -> None:
        hashed = tf.strings.to_hash_bucket_fast(list(keys), _LARGEST)
        self._table = Table(hashed.numpy(), np.array(values, np.int32), -1)

    def __call__(self, strings: tf.Tensor) -> tf.Tensor:
        return self._table(tf.strings.to_hash_bucket_fast(strings, _LARGEST))


class Ranges:
    """Maps code points to values, and stores only the points at which the value changes."""

    def __init__(self, values: np.ndarray, beyond: int) -> None:
        """Takes the value of each code point, and that of the numbers beyond Unicode."""
        firsts = np.flatnonzero(values[1:] != values[:-1]) + 1
        self._firsts = tf.constant(np.append(firsts, characters.POINTS).astype(np.int32)[None])
        found = np.concatenate([values[:1], values[firsts], [beyond]])
        self._values = tf.constant(found.astype(bool if values.dtype == bool else np.int32))

    def __call__(self, points: tf.Tensor) -> tf.Tensor:
        places = tf.raw_ops.UpperBound(sorted_inputs=self._firsts, values=points[None])
        return tf.gather(self._values, tf.squeeze(places, 0))


def classes(*members: str, beyond: int = 0) -> Ranges:
    """Numbers some classes of `unicode_data` from 1. Other characters get 0; later classes win."""
    values = np.zeros(characters.POINTS, np.int8)
    for number, ranges in enumerate(members, 1):
        values[characters.members(ranges)] = number
    return Ranges(values, beyond)
