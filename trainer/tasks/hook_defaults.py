"""Neutral values for the members of `trainer.tasks.protocols`."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from schemas.roles import Role
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features
from trainer.layers.core import Part


class HookDefaults:
    """Lets any task read these members or call them through `super()`, as released tasks do.

    Inheriting a member from here does not implement its protocol. A new protocol needs no entry.
    """

    rows_at_once = 256
    bytes_at_once = 1 << 20
    frozen: Part | None = None
    added: Sequence[Role] = ()
    couples_rows = False
    carried_size = 0

    @property
    def yardstick(self) -> dict[str, str]:
        return {}

    def vary(self, features: Features, seed: tf.Tensor) -> Features:
        return features

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        return {}

    def count_words(self, batch: Batch) -> int:
        return 0

    def validation_batch(self, batch_size: int) -> int:
        return batch_size

    def as_encoder(self) -> Any:
        return None

    def shared(self, batch: Batch, outputs: Mapping[str, tf.Tensor]) -> Mapping[str, tf.Tensor]:
        return {}

    def imitation(
        self, taught: tf.Tensor, outputs: Mapping[str, tf.Tensor], temperature: float
    ) -> tf.Tensor:
        raise NotImplementedError
