"""Multi-head attention within each sequence of a packed batch."""

import tensorflow as tf

from trainer.io.packing import Packed
from trainer.layers.functions import segment_softmax
from trainer.layers.noise import Noise


class Attention:
    """Attention over one packed batch. All layers share its index tensors and mask."""

    def __init__(
        self, packed: Packed, heads: int, dropout: float, noise: Noise, is_causal: bool = False
    ) -> None:
        """With `is_causal`, `for_all` keeps each token from attending to later tokens."""
        self._packed, self._heads, self._dropout, self._noise = packed, heads, dropout, noise
        owners = packed.grid_owners
        together = owners[:, None, :, None] == owners[:, None, None, :]
        if is_causal:
            places = tf.range(tf.shape(owners)[1])
            together &= places[:, None] >= places
        self._mask = tf.where(together, 0.0, -1e9)  # [rows, 1, width, width]
        # Gathering individual heads moves tokens to and from the grid without a transpose.
        head, width = tf.range(heads), tf.shape(owners)[1]
        self._on_grid = packed.grid[:, None] * heads + head[:, None]  # [rows, heads, width]
        rows, columns = packed.cells[:, None] // width, packed.cells[:, None] % width
        self._off_grid = (rows * heads + head) * width + columns  # [tokens, heads]

    def for_all(self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        """Computes attention for every token. All arguments and the result are [tokens, hidden]."""
        hidden = keys.shape[-1]
        size = hidden // self._heads

        def on_grid(tokens: tf.Tensor) -> tf.Tensor:  # [rows, heads, width, size]
            return tf.gather(tf.reshape(tokens, [-1, size]), self._on_grid)

        scores = tf.matmul(on_grid(queries * size**-0.5), on_grid(keys), transpose_b=True)
        weights = tf.nn.softmax(scores + tf.cast(self._mask, scores.dtype))
        mixed = tf.matmul(self._noise.dropout(weights, self._dropout), on_grid(values))
        return tf.reshape(tf.gather(tf.reshape(mixed, [-1, size]), self._off_grid), [-1, hidden])

    def for_first(self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        """Computes attention for each sequence's first token only.

        `queries` and the result are [sequences, hidden]; `keys` and `values` are [tokens, hidden].
        """
        hidden = keys.shape[-1]
        size = hidden // self._heads
        count = tf.shape(queries)[0]
        # Segment operations skip padding (owner -1), but a gather needs a valid index.
        owners = self._packed.owners
        lookup = tf.maximum(owners, 0)

        def by_head(tokens: tf.Tensor) -> tf.Tensor:  # [tokens, heads, size]
            return tf.reshape(tf.cast(tokens, tf.float32), [-1, self._heads, size])

        products = tf.gather(by_head(queries) * size**-0.5, lookup) * by_head(keys)
        scores = tf.reduce_sum(products, -1)  # [tokens, heads]
        weights = segment_softmax(scores, owners, count)
        weighted = self._noise.dropout(weights, self._dropout)[..., None] * by_head(values)
        mixed = tf.math.unsorted_segment_sum(weighted, owners, count)
        return tf.cast(tf.reshape(mixed, [-1, hidden]), keys.dtype)
