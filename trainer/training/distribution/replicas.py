"""The copies of a network that share each batch, and what passes between them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.errors import counted
from schemas.sections.workers import Workers

Stage = Callable[..., Sequence[Any]]
"""Each argument, and the result, has one item for each of this worker's replicas."""


class Replicas:
    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        kind: str,
        workers: Workers | None = None,
        shard_devices: Sequence[str] = (),
    ) -> None:
        """With `shard_devices` there is one copy, whose shards lie on those devices."""
        self.shard_devices = shard_devices
        self.strategy, self.kind, self.workers = strategy, kind, workers or Workers()
        self.count: int = strategy.num_replicas_in_sync
        self.local = self.count // self.workers.count
        self.first = self.workers.rank * self.local
        """The number of this worker's first replica."""
        self._gathers: dict[tf.TensorSpec, Any] = {}

    def __str__(self) -> str:
        if self.shard_devices:
            return f"{counted(len(self.shard_devices), self.kind)} that divide the model"
        noun = "TPU core" if self.kind == "TPU" else self.kind
        workers = f" on each of {self.workers.count} workers" if self.workers.count > 1 else ""
        return counted(self.local, noun) + workers

    def stage(self, function: Callable[..., Any], xla: bool) -> Stage:
        """Traces `function` once to run on every replica; with `xla`, once for each set of shapes.

        With `xla` it may not reach other replicas, except on a TPU, which compiles every stage.
        """
        is_tpu = self.kind == "TPU"
        compiled = tf.function(function, autograph=False, jit_compile=True)
        body = compiled if xla and not is_tpu else function

        def run(*arguments: Sequence[Any]) -> Sequence[Any]:
            def own(context: Any) -> list[Any]:
                number = context.replica_id_in_sync_group % self.local
                return [argument[number] for argument in arguments]

            spread = self.strategy.experimental_distribute_values_from_function(own)
            # Handed a `tf.function` itself, a strategy would compile all replicas as one.
            results = self.strategy.run(lambda *given: body(*given), spread)
            return self.strategy.experimental_local_results(results)

        traced = tf.function(run, autograph=False)
        if xla or is_tpu:
            return traced
        concrete = None

        def of_any_size(*arguments: Sequence[Any]) -> Sequence[Any]:
            nonlocal concrete
            if concrete is None:
                concrete = traced.get_concrete_function(*tf.nest.map_structure(_loose, arguments))
            return concrete(*arguments)

        return of_any_size

    def total(self, values: Any) -> Any:
        """In a stage: sums a nest of tensors over all replicas."""
        if self.count == 1:
            return values
        # A stage's own argument is on no device until an operation places it.
        placed = tf.nest.map_structure(tf.identity, values)
        return tf.distribute.get_replica_context().all_reduce("SUM", placed)

    def together(self, values: tf.Tensor) -> tf.Tensor:
        """In a stage: all replicas' rows, with zeros between them. Gradients flow back to each.

        The strategies' own `all_gather` has no gradient for unequal numbers of rows.
        """
        if self.count == 1:
            return values
        if values.dtype.is_integer:
            # Not every device sums 64-bit integers, but all sum float32, which holds 16 bits.
            shifts = tf.constant([0, 16, 32, 48], tf.int64)
            pieces = tf.bitwise.right_shift(tf.cast(values, tf.int64)[..., None], shifts) & 0xFFFF
            every = tf.cast(self.together(tf.cast(pieces, tf.float32)), tf.int64)
            return tf.cast(tf.reduce_sum(tf.bitwise.left_shift(every, shifts), -1), values.dtype)
        own = tf.one_hot(tf.distribute.get_replica_context().replica_id_in_sync_group, self.count)
        if self.kind != "TPU":  # where all have the same shapes
            rows = tf.shape(values)[0]
            most = tf.cast(tf.reduce_max(self.total(own * tf.cast(rows, tf.float32))), tf.int32)
            values = tf.pad(values, [[0, most - rows]] + [[0, 0]] * (values.shape.rank - 1))
        placed = tf.reshape(own, [-1] + [1] * values.shape.rank) * values
        return tf.reshape(self.total(placed), [-1, *values.shape[1:]])

    def joined(self, rows: np.ndarray) -> np.ndarray:
        """Between stages: all workers' rows, the chief's first. Every worker must call it."""
        if self.workers.count == 1:
            return rows
        kind = tf.TensorSpec([None, *rows.shape[1:]], rows.dtype)
        if kind not in self._gathers:
            # Outside a function, a strategy would trace one anew at every call.
            self._gathers[kind] = tf.function(self._gather, [kind], autograph=False)
        return self._gathers[kind](rows).numpy()

    def _gather(self, rows: tf.Tensor) -> tf.Tensor:
        spread = self.strategy.experimental_distribute_values_from_function(
            lambda own: rows[: None if own.replica_id_in_sync_group == self.first else 0]
        )
        return self.strategy.gather(self.strategy.run(tf.identity, [spread]), 0)

    def chiefs(self, values: np.ndarray) -> np.ndarray:
        """Between stages: the chief's values, as a flat array."""
        return self.joined(np.ravel(values)[: 0 if self.workers.rank else None])

    def chiefs_text(self, text: str) -> str:
        return bytes(self.chiefs(np.array(list(text.encode()), np.int64)).tolist()).decode()

    def any(self, is_so: bool) -> bool:
        """Between stages: whether any worker says so."""
        return bool(self.joined(np.array([is_so], np.float32)).any())


def _loose(value: tf.Tensor) -> tf.TensorSpec:
    """Any side of an index may vary, and of other tensors the number of rows."""
    fixed = [] if value.dtype.is_integer else value.shape.as_list()[1:]
    return tf.TensorSpec([None] * (value.shape.rank - len(fixed)) + fixed, value.dtype)
