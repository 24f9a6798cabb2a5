"""Each optimizer's update rule for one variable, as a pure function of tensors.

Keras's optimizers make several passes over each variable and always update an entire embedding
table, which in a small BERT is half of all weights.
"""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from trainer.training.optimization.parts import Settings

BETA_1, BETA_2 = 0.9, 0.999


class Move(NamedTuple):
    """The inputs of one update."""

    gradient: tf.Tensor
    rate: tf.Tensor
    number: tf.Tensor
    """The number of the update, counted from 1."""


class Rule(abc.ABC):
    """The base class of update rules."""

    is_lazy = True
    """Whether embedding rows that a batch does not use are left unchanged."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def slots(self, shape: tf.TensorShape) -> dict[str, tf.Tensor]:
        """Returns the initial values of the slot variables for a variable of this shape."""
        return {}

    @abc.abstractmethod
    def moved(self, state: Sequence[tf.Tensor], move: Move) -> list[tf.Tensor]:
        """Returns the updated state. A state is the weights followed by the slots."""

    def decay(self, weights: tf.Tensor) -> tf.Tensor | float:
        """Returns the weight decay term."""
        # Biases and layer norms, which do not decay, are exactly the variables of rank 1.
        return self.settings.weight_decay * weights if weights.shape.rank > 1 else 0.0


class Sgd(Rule):
    def moved(self, state: Sequence[tf.Tensor], move: Move) -> list[tf.Tensor]:
        return [state[0] - move.rate * move.gradient]


class Adam(Rule):
    """Adam (Kingma and Ba, 2015), and its variants with decay (Loshchilov and Hutter, 2019)."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.is_lazy = settings.optimizer == "lazy_adamw"

    def slots(self, shape: tf.TensorShape) -> dict[str, tf.Tensor]:
        return {"adam_m": tf.zeros(shape), "adam_v": tf.zeros(shape)}

    def moved(self, state: Sequence[tf.Tensor], move: Move) -> list[tf.Tensor]:
        weights, mean, square = state
        mean = BETA_1 * mean + (1 - BETA_1) * move.gradient
        square = BETA_2 * square + (1 - BETA_2) * tf.square(move.gradient)
        if self.settings.optimizer == "bert_adam":
            change = mean / (tf.sqrt(square) + 1e-6)
        else:
            of_mean, of_square = (1 / (1 - beta**move.number) for beta in (BETA_1, BETA_2))
            change = mean * of_mean / (tf.sqrt(square * of_square) + 1e-8)
        if self.settings.optimizer != "adam":
            change += self.decay(weights)
        return [weights - move.rate * change, mean, square]


class Adagrad(Rule):
    """Adagrad (Duchi et al., 2011)."""

    def slots(self, shape: tf.TensorShape) -> dict[str, tf.Tensor]:
        return {"squares": tf.fill(shape, self.settings.accumulator)}

    def moved(self, state: Sequence[tf.Tensor], move: Move) -> list[tf.Tensor]:
        weights, squares = state
        squares += tf.square(move.gradient)
        return [weights - move.rate * move.gradient * tf.math.rsqrt(squares), squares]


class Ftrl(Adagrad):
    """FTRL (McMahan et al., 2013).

    The linear term is stored multiplied by the learning rate, so that a rate of 0 is allowed.
    """

    def slots(self, shape: tf.TensorShape) -> dict[str, tf.Tensor]:
        return {**super().slots(shape), "linear": tf.zeros(shape)}

    def moved(self, state: Sequence[tf.Tensor], move: Move) -> list[tf.Tensor]:
        weights, before, linear = state
        squares = before + tf.square(move.gradient)
        linear += move.rate * move.gradient - (tf.sqrt(squares) - tf.sqrt(before)) * weights
        l1, l2 = move.rate * self.settings.l1, move.rate * self.settings.l2
        pull = tf.clip_by_value(linear, -l1, l1) - linear
        return [pull / (tf.sqrt(squares) + 2 * l2), squares, linear]


class Adafactor(Rule):
    """Adafactor (Shazeer and Stern, 2018) without momentum, with steps relative to the weights."""

    is_lazy = False

    def slots(self, shape: tf.TensorShape) -> dict[str, tf.Tensor]:
        if shape.rank < 2:
            return {"squares": tf.zeros(shape)}
        rows, columns = [*shape[:-1], 1], [*shape[:-2], 1, shape[-1]]
        return {"row_squares": tf.zeros(rows), "column_squares": tf.zeros(columns)}

    def moved(self, state: Sequence[tf.Tensor], move: Move) -> list[tf.Tensor]:
        weights, *slots = state
        square, share = tf.square(move.gradient) + 1e-30, move.number**-0.8
        is_factored = len(slots) == 2
        new = [tf.reduce_mean(square, axis, True) for axis in (-1, -2)] if is_factored else [square]
        slots = [(1 - share) * old + share * value for old, value in zip(slots, new, strict=True)]
        change = move.gradient * tf.math.rsqrt(slots[-1])
        if is_factored:
            change *= tf.math.rsqrt(slots[0] / tf.reduce_mean(slots[0], -2, True))
        change *= tf.maximum(_rms(weights), 1e-3) / tf.maximum(_rms(change), 1.0)
        return [weights - move.rate * (change + self.decay(weights)), *slots]


def _rms(values: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_mean(tf.square(values)))


RULES: dict[str, type[Rule]] = {
    **dict.fromkeys(["lazy_adamw", "adamw", "bert_adam", "adam"], Adam),
    "sgd": Sgd,
    "adagrad": Adagrad,
    "ftrl": Ftrl,
    "adafactor": Adafactor,
}
