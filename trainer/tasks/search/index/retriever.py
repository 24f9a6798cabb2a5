"""Cuts whole documents into windows and embeds them, outside any export."""

import functools
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from trainer.io.analysis import Analysis
from trainer.layers.core import Part
from trainer.layers.draws import deferring
from trainer.tasks.base import Task
from trainer.tasks.search.retrieve import Retrieve
from trainer.tasks.search.towers import Towers
from trainer.tokenizers import windows

Variables = Mapping[str, tf.Variable]
_UNLIMITED = 1 << 30
_TEXTS = [tf.TensorSpec([None], tf.string)]
_IDS = [tf.TensorSpec([None], tf.int32)] * 2


class NoAnalysis(Analysis):
    """Stands in for Transform's output, of which the search tasks need nothing."""

    roles: frozenset[str] = frozenset()
    graph: Any = None

    def __init__(self) -> None:
        pass


class Cut(NamedTuple):
    """The windows of some documents, in order."""

    owners: np.ndarray  # [windows], the index of the document
    starts: np.ndarray  # [windows], in characters
    ends: np.ndarray  # [windows]
    tokens: np.ndarray  # [tokens], the ids of all windows end to end
    splits: np.ndarray  # [windows + 1], where each window's ids start


class Retriever:
    """A dual encoder. Its network is built only if vectors are asked for.

    `restore` gives the variables their trained values. Without it the encoder is used as it is.
    """

    def __init__(self, task: Retrieve, restore: Callable[[Variables], None] | None = None) -> None:
        self.task, self._restore = task, restore
        self._cut = tf.function(self._cut_graph, _TEXTS, autograph=False)
        self._windows = tf.function(self._window_graph, _IDS, autograph=False)
        self._queries = tf.function(self._query_graph, _TEXTS, autograph=False)

    @functools.cached_property
    def network(self) -> Towers:
        with tf.init_scope():
            if not self._restore:
                return started(self.task)[0]
            with deferring():
                network = self.task.network()
            self._restore(network.named_variables())
            return network

    @functools.cached_property
    def key(self) -> str:
        """A digest of all that a window's vector depends on, apart from the window's tokens."""
        usage = self.task.as_encoder().usage.model_dump(exclude={"max_length"})
        return weights_key(self.network.named_variables(), usage)

    @functools.cached_property
    def probe(self) -> np.ndarray:
        """The vector of a fixed window. If it has changed, no stored vector can be trusted."""
        tokens = np.arange(3, 6, dtype=np.int32)
        return self.embed(tokens, np.array([0, len(tokens)]))[0]

    def cut(self, texts: Sequence[str]) -> Cut:
        """Cuts each text into as many windows as it takes."""
        return Cut(*(part.numpy() for part in self._cut(tf.constant(texts, tf.string))))

    def embed(self, tokens: np.ndarray, splits: np.ndarray) -> np.ndarray:
        """Returns the vectors [windows, size] of windows that `cut` has made."""
        return self._windows(tf.constant(tokens, tf.int32), tf.constant(splits, tf.int32)).numpy()

    def queries(self, texts: Sequence[str]) -> np.ndarray:
        return self._queries(tf.constant(texts, tf.string)).numpy()

    def _cut_graph(self, texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        tokens, reading = self.task.tokens("document", texts), self.task.reading
        cut = windows.cut(tokens.ids.row_lengths(), reading.room, reading.stride, _UNLIMITED)
        pieces = cut.pieces(tokens.ids)
        return cut.owners, *cut.spans(tokens), pieces.values, pieces.row_splits

    def _window_graph(self, tokens: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        ids = tf.RaggedTensor.from_row_splits(tokens, splits, validate=False)
        return self.task.reading.window_vectors(self.network, ids)[0]

    def _query_graph(self, texts: tf.Tensor) -> tf.Tensor:
        return self.task.reading.query_vectors(self.network, texts)


def started(task: Task) -> tuple[Part, list[str]]:
    """Returns the network that training starts from, and its variables that have random values."""
    keras.utils.set_random_seed(0)
    with deferring() as deferred:
        network = task.network()
    start = task.warm_start(network)
    deferred.draw(network.named_variables(), start.loaded)
    return network, start.new


def weights_key(variables: Variables, settings: object) -> str:
    """Returns a digest of a network's weights and of the settings that it is used with."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name in sorted(variables):
        digest.update(name.encode())
        digest.update(variables[name].numpy().data)
    return digest.hexdigest()[:32]
