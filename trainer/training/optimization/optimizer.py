"""One update of all variables, each by its part's rule, rate and limit on the gradient's norm."""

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
    """An embedding table's gradient, written out. Rows that were not used are zero."""

    values: tf.Tensor


Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | Table


class _Step(NamedTuple):
    is_finite: tf.Tensor
    gains: Mapping[str, tf.Tensor]
    """By `clipped_with`. Each clips the gradients, and undoes the loss's scale."""
    rate: tf.Tensor
    number: tf.Tensor


def densified(gradients: Mapping[str, Gradient]) -> dict[str, Gradient]:
    return {
        name: Table(tf.convert_to_tensor(each)) if isinstance(each, tf.IndexedSlices) else each
        for name, each in gradients.items()
    }


class Optimizer:
    def __init__(
        self, variables: Mapping[str, tf.Variable], settings: Mapping[str, Settings], peak: float
    ) -> None:
        """It moves the variables that have `settings`. `peak` is the top of `apply`'s rates."""
        self.variables = {name: variables[name] for name in settings}
        self._settings, self._peak = settings, peak
        self._rules = {own: RULES[own.optimizer](own) for own in settings.values()}
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        places = {name: variable.device for name, variable in self.variables.items()}
        self._devices = places if len(set(places.values())) > 1 else dict.fromkeys(places)
        self.slots: dict[str, dict[str, tf.Variable]] = {}
        self._averages: dict[str, tf.Variable] = {}
        for name, variable in self.variables.items():
            with on_device(self._devices[name]):
                starts = self._rules[settings[name]].slots(variable.shape).items()
                self.slots[name] = {key: tf.Variable(own, trainable=False) for key, own in starts}
                if settings[name].average:
                    self._averages[name] = tf.Variable(tf.zeros(variable.shape), trainable=False)
        self._averaged_steps = tf.Variable(0.0, trainable=False)
        self._compiled = {own: self._compile(own) for own in self._rules}

    @property
    def state(self) -> dict[str, tf.Variable]:
        slots = self.slots.items()
        return {
            "optimizer_steps": self.steps,
            "averaged_steps": self._averaged_steps,
            **{f"{name}/{key}": slot for name, own in slots for key, slot in own.items()},
            **{f"{name}/average": average for name, average in self._averages.items()},
        }

    def apply(
        self, gradients: Mapping[str, Gradient], rate: tf.Tensor, scale: tf.Tensor | float = 1.0
    ) -> tf.Tensor:
        """Makes one update from `scale` times the gradients, and gives their norm before clipping.

        If that is not finite, nothing changes.
        """
        rows: dict[str, tf.IndexedSlices] = {}
        whole: dict[str, Gradient] = {}
        squares: dict[str, list[tf.Tensor]] = collections.defaultdict(list)
        for name, gradient in gradients.items():
            settings = self._settings[name]
            with on_device(self._devices[name]):
                if isinstance(gradient, tf.IndexedSlices) and self._rules[settings].is_lazy:
                    rows[name] = _summed(gradient)
                    values = rows[name].values
                else:
                    whole |= densified({name: gradient})
                    [values] = tf.nest.flatten(whole[name])
                square = 2 * settings.gradient_scale**2 * tf.nn.l2_loss(values)
            squares[settings.clipped_with].append(square)

        limits = {own.clipped_with: own.clip_norm for own in self._settings.values()}
        norms = {part: tf.sqrt(tf.add_n(own)) / scale for part, own in squares.items()}
        gains = {part: _clipping(norm, limits[part]) / scale for part, norm in norms.items()}
        norm = tf.norm(tf.stack(list(norms.values())))
        is_finite = tf.math.is_finite(norm)
        number = tf.cast(self.steps.assign_add(tf.cast(is_finite, tf.int64)), tf.float32)
        step = _Step(is_finite, gains, rate, number)
        for name, gradient in whole.items():
            with on_device(self._devices[name]):
                self._compiled[self._settings[name]](self._state_of(name), gradient, step)
        for name, gradient in rows.items():
            with on_device(self._devices[name]):
                self._update_rows(name, gradient, step)
        self._average(tf.cast(is_finite, tf.float32))
        return norm

    @contextlib.contextmanager
    def averaged(self) -> Iterator[None]:
        """Between steps: inside, the variables that are averaged hold their averages."""
        steps = float(self._averaged_steps.numpy())
        latest = {name: self.variables[name].numpy() for name in self._averages if steps}
        for name in latest:
            # An average starts at zero. Dividing by its total weight takes that start out.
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

    def _compile(self, settings: Settings) -> Callable[..., None]:
        """XLA makes one pass of an update, and compiles it once for all variables of a shape."""
        compiled = functools.partial(tf.function, jit_compile=True, autograph=False)
        updated = functools.partial(self._updated, settings)
        # A traced function keeps the first mirrored variable that it gets, so those stay outside.
        if any(isinstance(own, tf.distribute.DistributedValues) for own in self.variables.values()):
            return functools.partial(_update_whole, compiled(updated))
        return compiled(functools.partial(_update_whole, updated))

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


def _update_whole(
    updated: Callable[..., Sequence[tf.Tensor]],
    state: Sequence[tf.Variable],
    gradient: Gradient,
    step: _Step,
) -> None:
    after = updated([own.read_value() for own in state], gradient, step)
    for variable, values in zip(state, after, strict=True):
        variable.assign(values)


def _clipping(norm: tf.Tensor, limit: float) -> tf.Tensor:
    return limit / tf.maximum(norm, limit) if limit else tf.constant(1.0)


def _summed(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    indices, places = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(indices))
    return tf.IndexedSlices(values, indices)
