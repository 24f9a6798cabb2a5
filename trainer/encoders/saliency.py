"""How much each token matters to an answer, by gradients at the embedding layer's output.

It is all one graph, so the export explains without Weft's code.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from trainer.io.analysis import Columns
from trainer.io.packing import Packed, Sequences, pack
from trainer.layers.noise import Noise
from trainer.tokenizers.tokenizer import Tokenizer, Tokens

STEPS = 32
"""The Gauss-Legendre steps of integrated gradients (Sundararajan et al., 2017)."""
_FIRST_CODE = 1 << 24
"""Added to a token's index, so that it can pass through `arrange` as an id and be recognised."""

Tensors = dict[str, tf.Tensor]


class Explained(NamedTuple):
    """The candidate values in one row's answer. The highest one is explained."""

    values: tf.Tensor  # [choices]
    names: Sequence[str]


class Explainable(Protocol):
    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def most_tokens(self) -> int: ...

    @property
    def token_limit(self) -> int | None: ...

    def lead(self, role: str) -> str: ...

    def arrange(self, ids: Mapping[str, tf.RaggedTensor]) -> Mapping[str, Sequences]: ...

    def explained(
        self, network: Any, columns: Columns, inputs: Mapping[str, Packed], noise: Noise
    ) -> Explained: ...


class _Tap(Noise):
    """Scales the embeddings of the texts' own tokens, and has a tape watch them."""

    def __init__(self, tape: tf.GradientTape, origins: Mapping[Any, tf.Tensor], scale: tf.Tensor):
        super().__init__()
        self._tape, self._origins, self._scale = tape, origins, scale
        self.seen: list[tuple[tf.Tensor, tf.Tensor, tf.Tensor]] = []

    def embedded(self, states: tf.Tensor, packed: Packed) -> tf.Tensor:
        origins = self._origins[packed.ids.ref()]
        scaled = states * tf.where(origins >= 0, self._scale, 1.0)[:, None]
        self._tape.watch(scaled)
        self.seen.append((origins, states, scaled))
        return scaled


class Saliency:
    """Explains a task with one text for each role. Others override `read` and `arranged`."""

    def __init__(self, task: Explainable, roles: Sequence[str]) -> None:
        self._task, self._roles = task, list(roles)
        self._functions: dict[Any, Any] = {}

    def gradients(self, network: Any, columns: Columns) -> Tensors:
        found = self._along(network, columns, [1.0], [1.0])
        return {name: values for name, values in found.items() if name != "baseline"}

    def integrated(self, network: Any, columns: Columns) -> Tensors:
        """Returns integrated gradients from `baseline`, at zero embeddings, to `value`."""
        nodes, weights = np.polynomial.legendre.leggauss(STEPS)
        found = self._along(network, columns, [1, *(nodes + 1) / 2, 0], [0, *weights / 2, 0])
        found["saliency"] = found.pop("gradient_x_input")
        return found

    def read(self, row: Columns) -> tuple[Tokens, tf.Tensor]:
        """Returns the tokens of one row's texts, and the role of each text."""
        texts = tf.concat([row[role] for role in self._roles], 0)
        return self._tokens(texts), tf.constant(self._roles)

    def arranged(self, ids: tf.RaggedTensor) -> Mapping[str, Sequences]:
        """Returns the encoder's inputs, given an id for each of the tokens that `read` returned."""
        return self._task.arrange({role: one_text(ids, n) for n, role in enumerate(self._roles)})

    def _along(self, network: Any, columns: Columns, scales: Any, weights: Any) -> Tensors:
        """Sums the gradients at `scales` times the embeddings. Both signatures share its graph."""
        if network not in self._functions:
            specs = {
                name: tf.TensorSpec([None] * min(part.shape.rank, 2) + part.shape[2:], part.dtype)
                for name, part in columns.items()
            }
            self._functions[network] = tf.function(
                functools.partial(self._rows, network),
                [specs, *[tf.TensorSpec([None], tf.float32)] * 2],
                autograph=False,
            )
        path = (tf.constant(np.float32(part)) for part in (scales, weights))
        return dict(self._functions[network](dict(columns), *path))

    def _rows(self, network: Any, columns: Columns, scales: tf.Tensor, weights: tf.Tensor) -> Any:
        """Explains one row at a time, which limits the memory that the gradients take."""
        width = [self._task.most_tokens]
        kinds = {
            **dict.fromkeys(["saliency", "gradient_x_input"], tf.TensorSpec(width, tf.float32)),
            **dict.fromkeys(["starts", "ends"], tf.TensorSpec(width, tf.int32)),
            **dict.fromkeys(["value", "baseline"], tf.TensorSpec([], tf.float32)),
            "roles": tf.TensorSpec(width, tf.string),
            "tokens": tf.TensorSpec([], tf.int32),
            "explained": tf.TensorSpec([], tf.string),
        }

        def answer(number: tf.Tensor) -> Tensors:
            row = {name: part[number : number + 1] for name, part in columns.items()}
            found = self._row(network, row, scales, weights)
            return {name: tf.ensure_shape(found[name], kind.shape) for name, kind in kinds.items()}

        rows = tf.range(tf.size(columns[self._roles[0]]))
        return tf.map_fn(answer, rows, parallel_iterations=1, fn_output_signature=kinds)

    def _row(self, network: Any, row: Columns, scales: tf.Tensor, weights: tf.Tensor) -> Tensors:
        task = self._task
        # The row's texts form one batch, so a token's index counts across all of them.
        tokens, roles = self.read(row)
        count = tf.size(tokens.ids.values)
        inputs = {name: pack(part) for name, part in self.arranged(tokens.ids).items()}
        coded = self.arranged(tokens.ids.with_values(tf.range(count) + _FIRST_CODE))
        origins = {
            inputs[name].ids.ref(): tf.maximum(part.ids.values - _FIRST_CODE, -1)
            for name, part in coded.items()
        }
        names: list[str] = []

        def step(n: tf.Tensor, choice: tf.Tensor, first: tf.Tensor, _: Any, sums: tf.Tensor) -> Any:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tap = _Tap(tape, origins, scales[n])
                values, names[:] = task.explained(network, row, inputs, tap)
                choice = tf.where(n == 0, tf.argmax(values, output_type=tf.int32), choice)
                value = tf.reduce_sum(values * tf.one_hot(choice, len(names)))
            gradients = tape.gradient(value, [scaled for *_, scaled in tap.seen])
            for (places, states, _), gradient in zip(tap.seen, gradients, strict=True):
                if gradient is not None:
                    parts = [
                        tf.convert_to_tensor(gradient),
                        gradient * states,
                        tf.ones_like(states),
                    ]
                    each = tf.stack([tf.reduce_sum(part, 1) for part in parts], 1)
                    sums += weights[n] * tf.math.unsorted_segment_sum(each, places, count)
            return n + 1, choice, tf.where(n == 0, value, first), value, sums

        start = (0, 0, 0.0, 0.0, tf.zeros([count, 3]))
        shapes = (*[tf.TensorShape([])] * 4, tf.TensorShape([None, 3]))
        _, choice, value, baseline, sums = tf.while_loop(
            lambda n, *_: n < tf.size(scales), step, start, shapes, parallel_iterations=1
        )
        read = tf.where(sums[:, 2] > 0)[:, 0]

        def table(values: tf.Tensor, padding: Any) -> tf.Tensor:
            widths = [[0, task.most_tokens - tf.size(read)]]
            return tf.pad(tf.gather(values, read), widths, constant_values=padding)

        return {
            "saliency": table(sums[:, 0], 0),
            "gradient_x_input": table(sums[:, 1], 0),
            "starts": table(tokens.starts.values, -1),
            "ends": table(tokens.ends.values, -1),
            "roles": table(tf.gather(roles, tokens.ids.value_rowids()), ""),
            "tokens": tf.size(read),
            "explained": tf.gather(names, choice),
            "value": value,
            "baseline": baseline,
        }

    def _tokens(self, texts: tf.Tensor) -> Tokens:
        """Tokenises one text of each role, with offsets into the raw texts."""
        leads = list(map(self._task.lead, self._roles))
        if not any(leads):
            return self._task.tokenizer(texts, self._task.token_limit)
        ids, *offsets = self._task.tokenizer(tf.strings.join([leads, texts]))
        shifts = tf.gather(list(map(len, leads)), ids.value_rowids())
        return Tokens(ids, *(own.with_values(tf.nn.relu(own.values - shifts)) for own in offsets))


def line_spans(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the lines of a scalar text, and the characters at which each starts and ends."""
    lines = tf.strings.split(text[None], "\n").values
    lengths = tf.strings.length(lines, unit="UTF8_CHAR")
    starts = tf.cumsum(lengths + 1, exclusive=True)
    return lines, starts, starts + lengths


def one_text(ids: tf.RaggedTensor, number: int) -> tf.RaggedTensor:
    """Returns one row of `ids` as a batch of its own."""
    values = ids.values[ids.row_splits[number] : ids.row_splits[number + 1]]
    return tf.RaggedTensor.from_row_splits(values, tf.stack([0, tf.size(values)]), validate=False)
