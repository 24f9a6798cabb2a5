"""Recurrent cells, and the loop that runs one over time."""

import abc
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from trainer.io.packing import Packed
from trainer.layers.core import Linear, Part

Stepped = tuple[tf.Tensor, Any]
"""A step's output [rows, size], and the next state."""


class Cell(Part, abc.ABC):
    """A cell whose state is one tensor [rows, state_size], which ends with its last output."""

    state_size: int

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = self.state_size = size

    @abc.abstractmethod
    def step(self, inputs: tf.Tensor, state: tf.Tensor) -> Stepped: ...


class Simple(Cell):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__(size)
        self.gates = Linear(inputs + size, size)

    def step(self, inputs: tf.Tensor, state: tf.Tensor) -> Stepped:
        output = tf.tanh(self.gates(tf.concat([inputs, state], 1)))
        return output, output


class Gru(Cell):
    """A gated recurrent unit (Cho et al., 2014)."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__(size)
        self.gates = Linear(inputs + size, 2 * size)
        self.candidate = Linear(inputs + size, size)

    def step(self, inputs: tf.Tensor, state: tf.Tensor) -> Stepped:
        # The bias of 1 makes an untrained cell keep most of its state.
        reset, keep = tf.split(tf.sigmoid(self.gates(tf.concat([inputs, state], 1)) + 1), 2, 1)
        candidate = tf.tanh(self.candidate(tf.concat([inputs, reset * state], 1)))
        output = candidate + keep * (state - candidate)
        return output, output


class Lstm(Cell):
    """An LSTM. If `cells` is set, that many cells are projected to `size` (Sak et al., 2014)."""

    def __init__(self, inputs: int, size: int, cells: int | None = None) -> None:
        super().__init__(size)
        self.cells = cells or size
        self.state_size = self.cells + size
        self.gates = Linear(inputs + size, 4 * self.cells)
        self.projection = Linear(cells, size) if cells else None

    def step(self, inputs: tf.Tensor, state: tf.Tensor) -> Stepped:
        memory, output = tf.split(state, [self.cells, self.size], 1)
        write, keep, read, new = tf.split(self.gates(tf.concat([inputs, output], 1)), 4, 1)
        memory = tf.sigmoid(keep + 1) * memory + tf.sigmoid(write) * tf.tanh(new)
        output = tf.sigmoid(read) * tf.tanh(memory)
        output = self.projection(output) if self.projection else output
        return output, tf.concat([memory, output], 1)


CELLS: dict[str, Callable[[int, int], Cell]] = {"simple": Simple, "gru": Gru, "lstm": Lstm}


def through_time(step: Callable[..., Stepped], state: Any, *inputs: tf.Tensor) -> Stepped:
    """Calls `step(state, *inputs)` for each time step. Inputs and outputs are [times, ...]."""
    times = tf.shape(inputs[0])[0]
    slices = [tf.TensorArray(own.dtype, times).unstack(own) for own in inputs]

    def advance(time: tf.Tensor, outputs: tf.TensorArray, before: Any) -> Any:
        output, after = step(before, *(own.read(time) for own in slices))
        after = tf.nest.map_structure(
            lambda new, old: tf.ensure_shape(new, old.shape), after, before
        )
        return time + 1, outputs.write(time, output), after

    start = (0, tf.TensorArray(tf.float32, times), state)
    # XLA keeps each step's tensors for the gradient, so it must know how many there are.
    _, outputs, state = tf.while_loop(
        lambda time, *_: time < times, advance, start, maximum_iterations=times
    )
    return outputs.stack(), state


def run(cell: Cell, state: tf.Tensor, inputs: tf.Tensor, starts: tf.Tensor) -> Stepped:
    """Runs a cell, and resets its state to zero wherever `starts` [times, rows] is true."""

    def step(before: tf.Tensor, own: tf.Tensor, goes_on: tf.Tensor) -> Stepped:
        return cell.step(own, before * goes_on)

    outputs, state = through_time(step, state, inputs, tf.cast(~starts, tf.float32)[..., None])
    return tf.ensure_shape(outputs, [None, None, cell.size]), state


def run_packed(cell: Cell, inputs: tf.Tensor, packed: Packed) -> tf.Tensor:
    """Reads each sequence from a state of zero. `inputs` and the result are [tokens, any]."""
    state = tf.zeros([tf.shape(packed.grid)[0], cell.state_size])
    starts = by_time(packed.positions == 0, packed)
    return by_token(run(cell, state, by_time(inputs, packed), starts)[0], packed)


def by_time(values: tf.Tensor, packed: Packed) -> tf.Tensor:
    """Maps [tokens, ...] to [times, rows, ...]. A row holds several sequences end to end."""
    return tf.gather(values, tf.transpose(packed.grid))


def by_token(values: tf.Tensor, packed: Packed) -> tf.Tensor:
    """Maps [times, rows, size] back to [tokens, size]."""
    rows, times = tf.unstack(tf.shape(packed.grid))
    flat = tf.reshape(values, [-1, values.shape[-1]])
    return tf.gather(flat, packed.cells % times * rows + packed.cells // times)


def lasts(packed: Packed) -> tf.Tensor:
    """Returns the index of each sequence's last token."""
    ones, count = tf.ones_like(packed.owners), tf.size(packed.firsts)
    lengths = tf.math.unsorted_segment_sum(ones, packed.owners, count)
    return packed.firsts + tf.maximum(lengths - 1, 0)
