"""An encoder that reads a product's regions as the tokens of a second segment."""

import tensorflow as tf

from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.transformer.encoder import Inserted
from trainer.io.batches import Batch
from trainer.io.packing import Packed
from trainer.layers.core import Dense, Part
from trainer.tasks.multimodal.regions import GEOMETRY

_FEATURE_SUM = 64.0
"""The L1 norm to which a region's features are scaled.

An Adam step then moves their projection equally far, whatever the detector's scale and size.
"""


class RegionEmbedding(Part):
    def __init__(self, config: EncoderConfig, feature_size: int | None) -> None:
        super().__init__()
        self.box = Dense(GEOMETRY, config.hidden_size, 0.0)
        if feature_size:
            self.features = Dense(feature_size, config.hidden_size, config.initializer_range / 10)

    def embed(self, batch: Batch, words: tf.Variable) -> tf.Tensor:  # [regions, hidden]
        names = batch["names"].values
        shares = tf.cast(names > 0, tf.float32)
        shares = tf.math.divide_no_nan(shares, tf.reduce_sum(shares, 1, keepdims=True))
        parts = [
            tf.reduce_sum(tf.gather(words, tf.maximum(names - 1, 0)) * shares[..., None], 1),
            self.box(batch["geometry"].values),
        ]
        if "features" in batch:
            features = batch["features"].values
            sums = tf.reduce_sum(tf.abs(features), 1, keepdims=True)
            parts.append(self.features(_FEATURE_SUM * tf.math.divide_no_nan(features, sums)))
        return tf.add_n([tf.cast(part, tf.float32) for part in parts])


def with_regions(packed: Packed, stand_in: int, vectors: tf.Tensor) -> tuple[Packed, Inserted]:
    """Replaces the `stand_in` tokens of the second segments with `vectors`.

    Regions have no order, so all regions of a sequence get the same position.
    """
    is_region = (packed.segments == 1) & (packed.ids == stand_in)
    numbers = tf.cumsum(tf.cast(is_region, tf.int32))
    in_query = tf.cast(packed.segments == 0, tf.int32)
    firsts = tf.math.unsorted_segment_sum(in_query, packed.owners, tf.size(packed.firsts))
    positions = tf.where(
        is_region, tf.gather(firsts, tf.maximum(packed.owners, 0)), packed.positions
    )
    inserted = Inserted(is_region, tf.gather(tf.pad(vectors, [[1, 0], [0, 0]]), numbers))
    return packed._replace(positions=positions), inserted
