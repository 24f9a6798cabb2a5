"""Updates each variable with the optimizer, learning rate and gradient clipping set for it."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from trainer.layers.placement import on_device
from trainer.training.optimization.parts import Settings
from trainer.training.optimization.rules import RULES, Move


class Table(NamedTuple):
    """An embedding table's gradient as a dense tensor, in which unused rows are zero."""

    values: tf.Tensor


Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | Table


class _Step(NamedTuple):
    is_finite: tf.Tensor
    gains: Mapping[str, tf.Tensor]
    """Factors that clip the gradients and undo loss scaling, keyed by `Settings.clipped_with`."""
    rate: tf.Tensor
    number: tf.Tensor


def densified(gradients: Mapping[str, Gradient]) -> dict[str, Gradient]:
    """Returns `gradients` with each sparse one converted to a dense `Table`."""
    return {
        name: Table(tf.convert_to_tensor(each)) if isinstance(each, tf.IndexedSlices) else each
        for name, each in gradients.items()
    }


class Optimizer:
    def __init__(
        self,
        variables: Mapping[str, tf.Variable],
        settings: Mapping[str, Settings],
        peak: float,
        is_fused: bool = True,
    ) -> None:
        """Creates the optimizer's slot variables.

        Args:
            variables: The network's variables by name.
            settings: The settings of each variable to train. The others are not updated.
            peak: The peak of the schedule whose learning rates are passed to `apply`.
            is_fused: Whether XLA compiles each variable's update into one pass.
        """
        self.variables = {name: variables[name] for name in settings}
        self._settings, self._peak = settings, peak
        self._rules = {each: RULES[each.optimizer](each) for each in settings.values()}
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        places = {name: variable.device for name, variable in self.variables.items()}
        self._devices = places if len(set(places.values())) > 1 else dict.fromkeys(places)
        self.slots: dict[str, dict[str, tf.Variable]] = {}
        self._averages: dict[str, tf.Variable] = {}
        for name, variable in self.variables.items():
            with on_device(self._devices[name]):
                starts = self._rules[settings[name]].slots(variable.shape).items()
                self.slots[name] = {
                    key: tf.Variable(start, trainable=False) for key, start in starts
                }
                if settings[name].average:
                    self._averages[name] = tf.Variable(tf.zeros(variable.shape), trainable=False)
        self._averaged_steps = tf.Variable(0.0, trainable=False)
        self._compiled = {each: self._compile(each, is_fused) for each in self._rules}

    @property
    def state(self) -> dict[str, tf.Variable]:
        """The optimizer's variables by name, for checkpointing."""
        slots = self.slots.items()
        return {
            "optimizer_steps": self.steps,
            "averaged_steps": self._averaged_steps,
            **{f"{name}/{key}": slot for name, by_key in slots for key, slot in by_key.items()},
            **{f"{name}/average": average for name, average in self._averages.items()},
        }

    def apply(
        self, gradients: Mapping[str, Gradient], rate: tf.Tensor, scale: tf.Tensor | float = 1.0
    ) -> tf.Tensor:
        """Applies one update.

        Args:
            gradients: The gradients by variable name.
            rate: The learning rate of this step.
            scale: The loss scale, which the gradients are divided by.

        Returns:
            The global gradient norm before clipping. If it is not finite, nothing is updated.
        """
        rows: dict[str, tf.IndexedSlices] = {}
        dense: dict[str, Gradient] = {}
        squares: dict[str, list[tf.Tensor]] = collections.defaultdict(list)
        for name, gradient in gradients.items():
            settings = self._settings[name]
            with on_device(self._devices[name]):
                if isinstance(gradient, tf.IndexedSlices) and self._rules[settings].is_lazy:
                    rows[name] = _summed(gradient)
                    values = rows[name].values
                else:
                    dense |= densified({name: gradient})
                    [values] = tf.nest.flatten(dense[name])
                square = 2 * settings.gradient_scale**2 * tf.nn.l2_loss(values)
            squares[settings.clipped_with].append(square)

        limits = {each.clipped_with: each.clip_norm for each in self._settings.values()}
        norms = {part: tf.sqrt(tf.add_n(terms)) / scale for part, terms in squares.items()}
        gains = {part: _clipping(norm, limits[part]) / scale for part, norm in norms.items()}
        norm = tf.norm(tf.stack(list(norms.values())))
        is_finite = tf.math.is_finite(norm)
        number = tf.cast(self.steps.assign_add(tf.cast(is_finite, tf.int64)), tf.float32)
        step = _Step(is_finite, gains, rate, number)
        for name, gradient in dense.items():
            with on_device(self._devices[name]):
                self._compiled[self._settings[name]](self._state_of(name), gradient, step)
        for name, gradient in rows.items():
            with on_device(self._devices[name]):
                self._update_rows(name, gradient, step)
        self._average(tf.cast(is_finite, tf.float32))
        return norm

    @contextlib.contextmanager
    def averaged(self) -> Iterator[None]:
        """Swaps in the variables' moving averages during the block. Use it between steps."""
        steps = float(self._averaged_steps.numpy())
        latest = {name: self.variables[name].numpy() for name in self._averages if steps}
        for name in latest:
            # The average starts at zero, so correct its bias by dividing by its total weight.
            weight = 1 - self._settings[name].average ** steps
            self.variables[name].assign(self._averages[name].numpy() / weight)
        try:
            yield
        finally:
            for name, values in latest.items():
                self.variables[name].assign(values)

    def _average(self, counts: tf.Tensor) -> None:
        self._averaged_steps.assign_add(counts)
        for name, average in self._averages.items():
            with on_device(self._devices[name]):
                share = counts * (1 - self._settings[name].average)
                average.assign_add(share * (self.variables[name] - average))

    def _state_of(self, name: str) -> list[tf.Variable]:
        return [self.variables[name], *self.slots[name].values()]

    def _update_rows(self, name: str, gradient: tf.IndexedSlices, step: _Step) -> None:
        state = self._state_of(name)
        before = [tf.gather(variable, gradient.indices) for variable in state]
        after = self._updated(self._settings[name], before, Table(gradient.values), step)
        for variable, values in zip(state, after, strict=True):
            variable.scatter_update(tf.IndexedSlices(values, gradient.indices))

    def _compile(self, settings: Settings, is_fused: bool) -> Callable[..., None]:
        """Returns the update as a function that is traced once for each variable shape."""
        compiled = functools.partial(tf.function, jit_compile=is_fused, autograph=False)
        updated = functools.partial(self._updated, settings)
        # A traced function captures the first mirrored variable passed to it, so read and assign
        # such variables outside the compiled function.
        if any(
            isinstance(each, tf.distribute.DistributedValues) for each in self.variables.values()
        ):
            return functools.partial(_update_dense, compiled(updated))
        return compiled(functools.partial(_update_dense, updated))

    def _updated(
        self, settings: Settings, state: Sequence[tf.Tensor], gradient: Gradient, step: _Step
    ) -> list[tf.Tensor]:
        rule, moves = self._rules[settings], step.is_finite
        if isinstance(gradient, Table):
            gradient = gradient.values
            moves &= tf.reduce_any(gradient != 0, 1, keepdims=True) if rule.is_lazy else True
        gradient *= step.gains[settings.clipped_with] * settings.gradient_scale
        rate = step.rate * ((settings.learning_rate or self._peak) / self._peak)
        after = rule.moved(state, Move(gradient, rate, step.number))
        return [tf.where(moves, new, old) for new, old in zip(after, state, strict=True)]


def _update_dense(
    updated: Callable[..., Sequence[tf.Tensor]],
    state: Sequence[tf.Variable],
    gradient: Gradient,
    step: _Step,
) -> None:
    after = updated([variable.read_value() for variable in state], gradient, step)
    for variable, values in zip(state, after, strict=True):
        variable.assign(values)


def _clipping(norm: tf.Tensor, limit: float) -> tf.Tensor:
    return limit / tf.maximum(norm, limit) if limit else tf.constant(1.0)


def _summed(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    indices, places = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(indices))
    return tf.IndexedSlices(values, indices)
