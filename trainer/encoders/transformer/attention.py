"""Multi-head attention within each sequence of a packed batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.io.packing import Packed
from trainer.layers.functions import segment_softmax
from trainer.layers.noise import Noise

DistanceBias = Callable[[tf.Tensor], tf.Tensor]
"""Maps how far keys lie after their queries [...] to what is added to the scores [heads, ...]."""


class Rotation:
    """Rotary positions (Su et al., 2021), which turn element i of a head's two halves together."""

    def __init__(self, positions: tf.Tensor, heads: int, size: int, base: float) -> None:
        self._half = size // 2
        speeds = 1 / np.float32(base) ** (np.arange(0, size, 2, dtype=np.float32) / size)
        angles = tf.cast(positions, tf.float32)[:, None] * speeds  # [tokens, half]
        sines = tf.sin(angles)
        # Tiled once for all layers, since a broadcast product is slower than a plain one.
        self._cosines = tf.tile(tf.cos(angles), [1, 2 * heads])  # [tokens, hidden]
        self._sines = tf.tile(tf.concat([-sines, sines], 1), [1, heads])

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:  # [tokens, hidden]
        cosines, sines = (tf.cast(part, tokens.dtype) for part in (self._cosines, self._sines))
        by_half, by_token = tf.constant([-1, 2, self._half]), tf.constant([-1, tokens.shape[-1]])

        def across(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.reverse(tf.reshape(rows, by_half), [1]), by_token) * sines

        @tf.custom_gradient
        def turned(rows: tf.Tensor) -> Any:
            # The gradient of a rotation is the opposite rotation.
            return rows * cosines + across(rows), lambda up: cosines * up - across(up)

        return turned(tokens)


class Attention:
    """Attention over one packed batch. Layers of one kind share its index tensors and mask.

    Args:
        packed: The batch.
        heads: The number of heads.
        dropout: The dropout rate of the attention weights.
        noise: Applies the dropout.
        is_causal: Whether `for_all` keeps each token from attending to later tokens.
        reach: The greatest distance at which a token attends to another.
        bias: A bias by distance.
        rotation: The rotary positions of the queries and keys.
    """

    def __init__(
        self,
        packed: Packed,
        heads: int,
        dropout: float,
        noise: Noise,
        is_causal: bool = False,
        *,
        reach: int | None = None,
        bias: DistanceBias | None = None,
        rotation: Rotation | None = None,
    ) -> None:
        self._packed, self._heads, self._dropout, self._noise = packed, heads, dropout, noise
        self._reach, self._bias, self._rotation = reach, bias, rotation
        owners = packed.grid_owners
        together = owners[:, None, :, None] == owners[:, None, None, :]
        # A sequence lies in one piece in its row, so columns are as far apart as positions.
        places = tf.range(tf.shape(owners)[1])
        distances = places - places[:, None]  # [queries, keys]
        if is_causal:
            together &= distances <= 0
        if reach is not None:
            together &= tf.abs(distances) <= reach
        self._mask = tf.where(together, 0.0, -1e9)  # [rows, 1 or heads, width, width]
        self._learned = [bias(distances)] if bias else []  # [heads, width, width]
        if bias:
            self._mask += tf.stop_gradient(self._learned[0])
        # Gathering individual heads moves tokens to and from the grid without a transpose.
        head, (count, width) = tf.range(heads), tf.unstack(tf.shape(owners))
        self._on_grid = packed.grid[:, None] * heads + head[:, None]  # [rows, heads, width]
        rows, columns = packed.cells[:, None] // width, packed.cells[:, None] % width
        self._off_grid = (rows * heads + head) * width + columns  # [tokens, heads]
        self._token_heads, self._cell_heads = tf.size(self._off_grid), tf.size(self._on_grid)
        self._weights_shape = tf.stack([count, heads, width, width])

    def for_all(self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        """Computes attention for every token. All arguments and the result are [tokens, hidden]."""
        if self._rotation:
            queries, keys = self._rotation(queries), self._rotation(keys)
        return tf.custom_gradient(lambda *inputs: self._attend(*inputs))(
            queries, keys, values, *self._learned
        )

    def _attend(self, *inputs: tf.Tensor) -> Any:
        """Returns attention and its gradient, which has a quarter of a tape's operations."""
        hidden, dtype = inputs[0].shape[-1], inputs[0].dtype
        size = hidden // self._heads
        by_head, by_token = tf.constant([-1, size]), tf.constant([-1, hidden])
        scale = tf.constant(size**-0.5, dtype)
        factors = self._noise.factors(self._weights_shape, self._dropout, dtype)

        def dropped(weights: tf.Tensor) -> tf.Tensor:
            return weights if factors is None else weights * factors

        queries, keys, values = (  # [rows, heads, width, size]
            tf.gather(tf.reshape(tokens, by_head), self._on_grid)
            for tokens in (inputs[0] * scale, *inputs[1:3])
        )
        scores = tf.matmul(queries, keys, transpose_b=True)
        weights = tf.nn.softmax(scores + tf.cast(self._mask, dtype))
        kept = dropped(weights)
        mixed = tf.gather(tf.reshape(tf.matmul(kept, values), by_head), self._off_grid)

        def off_grid(cells: tf.Tensor) -> tf.Tensor:
            summed = tf.math.unsorted_segment_sum(cells, self._on_grid, self._token_heads)
            return tf.reshape(summed, by_token)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            upstream = tf.reshape(upstream, [-1, self._heads, size])
            cells = tf.math.unsorted_segment_sum(upstream, self._off_grid, self._cell_heads)
            of_mixed = tf.reshape(cells, tf.shape(values))
            of_weights = dropped(tf.matmul(of_mixed, values, transpose_b=True))
            of_scores = (of_weights - tf.reduce_sum(of_weights * weights, -1, True)) * weights
            return [
                off_grid(tf.matmul(of_scores, keys)) * scale,
                off_grid(tf.matmul(of_scores, queries, transpose_a=True)),
                off_grid(tf.matmul(kept, of_mixed, transpose_a=True)),
                *(tf.reduce_sum(tf.cast(of_scores, tf.float32), 0) for _ in self._learned),
            ]

        return tf.reshape(mixed, by_token), gradient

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

        if self._rotation:
            keys = self._rotation(keys)  # At position 0, the queries are not turned.
        products = tf.gather(by_head(queries) * size**-0.5, lookup) * by_head(keys)
        scores = tf.reduce_sum(products, -1)  # [tokens, heads]
        distances = tf.range(tf.size(owners)) - tf.gather(self._packed.firsts, lookup)
        if self._reach is not None:
            scores += tf.where(distances <= self._reach, 0.0, -1e9)[:, None]
        if self._bias:
            scores += tf.transpose(self._bias(distances))
        weights = segment_softmax(scores, owners, count)
        weighted = self._noise.dropout(weights, self._dropout)[..., None] * by_head(values)
        mixed = tf.math.unsorted_segment_sum(weighted, owners, count)
        return tf.cast(tf.reshape(mixed, [-1, hidden]), keys.dtype)
