"""SPINN's sentence encoder, which keeps a stack for each row and steps all rows together."""

import tensorflow as tf

from schemas.tasks.words import SpinnOptions
from trainer.io.packing import Packed
from trainer.layers.core import Linear, Part
from trainer.tasks.recurrent.cells import Lstm, Stepped, by_time, by_token, lasts, through_time


class TreeEncoder(Part):
    """Represents a node as [rows, 2 * hidden]: its memory followed by its output."""

    def __init__(self, options: SpinnOptions, embedding: int) -> None:
        super().__init__()
        self.hidden = size = options.hidden
        self.leaf = Linear(embedding, 2 * size)
        self.gates = Linear(2 * size + options.tracker, 5 * size)
        self.tracker = Lstm(3 * size, options.tracker) if options.tracker else None

    def step(
        self, left: tf.Tensor, right: tf.Tensor, upcoming: tf.Tensor, tracked: tf.Tensor
    ) -> Stepped:
        """Returns the composition of the stack's top two nodes, and the tracker's next state."""
        (left_memory, left_output), (right_memory, right_output) = (
            tf.split(node, 2, 1) for node in (left, right)
        )
        seen = [left_output, right_output]
        if self.tracker:
            context, tracked = self.tracker.step(
                tf.concat([*seen, upcoming[:, self.hidden :]], 1), tracked
            )
            seen.append(context)
        write, keep_left, keep_right, read, new = tf.split(self.gates(tf.concat(seen, 1)), 5, 1)
        memory = tf.sigmoid(keep_left + 1) * left_memory + tf.sigmoid(keep_right + 1) * right_memory
        memory += tf.sigmoid(write) * tf.tanh(new)
        return tf.concat([memory, tf.sigmoid(read) * tf.tanh(memory)], 1), tracked

    def encode(self, vectors: tf.Tensor, packed: Packed) -> tf.Tensor:  # [sentences, hidden]
        """Encodes the packed result of `transitions`. `vectors` are the embeddings of its ids."""

        def advance(
            state: Stepped, upcoming: tf.Tensor, reduces: tf.Tensor, goes_on: tf.Tensor
        ) -> Stepped:
            stack, tracked = state  # the stack is [depth, rows, node], with its top first
            stack, tracked = stack * goes_on, tracked * goes_on
            top, under, rest = tf.split(stack, [1, 1, -1])
            parent, tracked = self.step(under[0], top[0], upcoming, tracked)
            reduced = tf.concat([parent[None], rest, tf.zeros_like(top)], 0)
            stack = tf.where(reduces, reduced, tf.concat([upcoming[None], stack[:-1]], 0))
            return tf.where(reduces, parent, upcoming)[:, self.hidden :], (stack, tracked)

        rows = tf.shape(packed.grid)[0]
        stack = tf.zeros([_depth(packed), rows, 2 * self.hidden])
        tracked = tf.zeros([rows, self.tracker.state_size if self.tracker else 1])
        marks = (packed.segments == 1, tf.cast(packed.positions > 0, tf.float32))
        inputs = (
            by_time(own, packed) for own in (self.leaf(vectors), *(m[:, None] for m in marks))
        )
        tops, _ = through_time(advance, (stack, tracked), *inputs)
        tops = tf.ensure_shape(tops, [None, None, self.hidden])
        return tf.gather(by_token(tops, packed), lasts(packed))


def _depth(packed: Packed) -> tf.Tensor | int:
    if width := packed.grid.shape[1]:  # fixed shapes need room for any tree
        return width // 2 + 2
    # Each sentence leaves one node behind.
    heights = tf.cumsum(1 - 2 * packed.segments) - packed.owners
    return tf.maximum(tf.reduce_max(tf.where(packed.owners >= 0, heights, 0)), 2)
