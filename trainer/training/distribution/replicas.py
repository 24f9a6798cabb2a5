"""Runs functions on the replicas of a `tf.distribute` strategy, and exchanges their results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.errors import counted
from schemas.sections.workers import Workers

Stage = Callable[..., Sequence[Any]]
"""A function that runs on every replica.

Its arguments and result have an item per local replica.
"""


class Replicas:
    """A `tf.distribute` strategy, and the collective operations that training needs."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        kind: str,
        workers: Workers | None = None,
        shard_devices: Sequence[str] = (),
    ) -> None:
        """With `shard_devices`, there is one replica, whose shards are placed on those devices."""
        self.shard_devices = shard_devices
        self.strategy, self.kind, self.workers = strategy, kind, workers or Workers()
        self.count: int = strategy.num_replicas_in_sync
        self.local = self.count // self.workers.count
        self.first = self.workers.rank * self.local
        """The global index of this worker's first replica."""
        self._gathers: dict[tf.TensorSpec, Any] = {}

    def __str__(self) -> str:
        if self.shard_devices:
            return f"{counted(len(self.shard_devices), self.kind)} that divide the model"
        noun = "TPU core" if self.kind == "TPU" else self.kind
        workers = f" on each of {self.workers.count} workers" if self.workers.count > 1 else ""
        return counted(self.local, noun) + workers

    def stage(self, function: Callable[..., Any], xla: bool) -> Stage:
        """Returns a `Stage` that runs `function` on every replica.

        The function is traced once, or with `xla` once for each set of shapes. With `xla` it must
        not communicate with other replicas, except on a TPU, which compiles every stage.
        """
        is_tpu = self.kind == "TPU"
        compiled = tf.function(function, autograph=False, jit_compile=True)
        body = compiled if xla and not is_tpu else function

        def run(*arguments: Sequence[Any]) -> Sequence[Any]:
            def arguments_for(context: Any) -> list[Any]:
                number = context.replica_id_in_sync_group % self.local
                return [argument[number] for argument in arguments]

            spread = self.strategy.experimental_distribute_values_from_function(arguments_for)
            # If passed a `tf.function` directly, the strategy would compile all replicas as one.
            results = self.strategy.run(lambda *given: body(*given), spread)
            return self.strategy.experimental_local_results(results)

        traced = tf.function(run, autograph=False)
        if xla or is_tpu:
            return traced
        concrete = None

        def of_any_size(*arguments: Sequence[Any]) -> Sequence[Any]:
            nonlocal concrete
            if concrete is None:
                concrete = traced.get_concrete_function(
                    *tf.nest.map_structure(_relaxed_spec, arguments)
                )
            return concrete(*arguments)

        return of_any_size

    def total(self, values: Any) -> Any:
        """Sums a nest of tensors over all replicas. It must be called inside a stage."""
        if self.count == 1:
            return values
        # A stage's arguments have no device until an operation places them.
        placed = tf.nest.map_structure(tf.identity, values)
        return tf.distribute.get_replica_context().all_reduce("SUM", placed)

    def together(self, values: tf.Tensor) -> tf.Tensor:
        """Gathers the rows of all replicas, differentiably. It must be called inside a stage.

        Each replica's rows are padded with zeros to the same number. The strategies' own
        `all_gather` has no gradient when the numbers of rows differ.
        """
        if self.count == 1:
            return values
        if values.dtype.is_integer:
            # Some devices cannot sum 64-bit integers, so send 16-bit pieces, exact in float32.
            shifts = tf.constant([0, 16, 32, 48], tf.int64)
            pieces = tf.bitwise.right_shift(tf.cast(values, tf.int64)[..., None], shifts) & 0xFFFF
            every = tf.cast(self.together(tf.cast(pieces, tf.float32)), tf.int64)
            return tf.cast(tf.reduce_sum(tf.bitwise.left_shift(every, shifts), -1), values.dtype)
        slot = tf.one_hot(tf.distribute.get_replica_context().replica_id_in_sync_group, self.count)
        if self.kind != "TPU":  # On a TPU, all replicas already have the same shapes.
            rows = tf.shape(values)[0]
            most = tf.cast(tf.reduce_max(self.total(slot * tf.cast(rows, tf.float32))), tf.int32)
            values = tf.pad(values, [[0, most - rows]] + [[0, 0]] * (values.shape.rank - 1))
        placed = tf.reshape(slot, [-1] + [1] * values.shape.rank) * values
        return tf.reshape(self.total(placed), [-1, *values.shape[1:]])

    def joined(self, rows: np.ndarray) -> np.ndarray:
        """Concatenates all workers' rows, the chief's first.

        Every worker must call it, outside a stage.
        """
        if self.workers.count == 1:
            return rows
        kind = tf.TensorSpec([None, *rows.shape[1:]], rows.dtype)
        if kind not in self._gathers:
            # Without a `tf.function`, the strategy would trace a new one on every call.
            self._gathers[kind] = tf.function(self._gather, [kind], autograph=False)
        return self._gathers[kind](rows).numpy()

    def _gather(self, rows: tf.Tensor) -> tf.Tensor:
        spread = self.strategy.experimental_distribute_values_from_function(
            lambda context: rows[: None if context.replica_id_in_sync_group == self.first else 0]
        )
        return self.strategy.gather(self.strategy.run(tf.identity, [spread]), 0)

    def chiefs(self, values: np.ndarray) -> np.ndarray:
        """Broadcasts the chief's values as a flat array. Every worker must call it."""
        return self.joined(np.ravel(values)[: 0 if self.workers.rank else None])

    def chiefs_text(self, text: str) -> str:
        """Broadcasts the chief's text. Every worker must call it."""
        return bytes(self.chiefs(np.array(list(text.encode()), np.int64)).tolist()).decode()

    def any(self, is_so: bool) -> bool:
        """Returns whether `is_so` is true on any worker. Every worker must call it."""
        return bool(self.joined(np.array([is_so], np.float32)).any())


def _relaxed_spec(value: tf.Tensor) -> tf.TensorSpec:
    """Returns a spec in which the first dimension varies, or all do for an integer tensor."""
    fixed = [] if value.dtype.is_integer else value.shape.as_list()[1:]
    return tf.TensorSpec([None] * (value.shape.rank - len(fixed)) + fixed, value.dtype)
