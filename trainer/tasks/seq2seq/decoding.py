"""Beam search inside the graph, with each layer's keys and values kept from step to step."""

from typing import NamedTuple

import tensorflow as tf

from trainer.layers.noise import Noise
from trainer.tasks.seq2seq.attention import Keyed, attend, by_head
from trainer.tasks.seq2seq.network import Memory, Symshard
from trainer.tokenizers.pieces import END, PAD, START
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS

_NEVER = -1e9
Cache = dict[tuple[int, int], Keyed]
"""By layer and shard."""


class _Beams(NamedTuple):
    ids: tf.Tensor  # [rows, beam, steps], from START on, and PAD after END
    scores: tf.Tensor  # [rows, beam], log probabilities
    lengths: tf.Tensor  # [rows, beam]
    is_done: tf.Tensor  # [rows, beam]
    cache: Cache


class _ByBeam(NamedTuple):
    """Groups a row's hypotheses, so that they attend to its source without copying it."""

    beam: int

    def spread(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tokens, [-1, self.beam, tokens.shape[-1]])

    def collected(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, rows.shape[-1]])


def search(
    network: Symshard, memory: Memory | None, given: tf.Tensor, limit: int, beam: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's best ids [rows, steps] and their log probability.

    A beam of 1 is greedy search. A row begins with its ids in `given` [rows, any], without the
    padding, and ends after `limit` ids at the latest. A finished hypothesis stays in the beam until
    a better one replaces it.
    """
    options, rows = network.options, tf.shape(given)[0]
    given = tf.pad(given, [[0, 0], [0, 1]], constant_values=PAD)

    def advance(beams: _Beams) -> list[_Beams]:
        step = tf.shape(beams.ids)[2] - 1
        chances, cache = _next(network, memory, beams, step, beam)  # [rows, beam, pieces]
        count = chances.shape[-1]
        pieces, forced = tf.range(count), given[:, tf.minimum(step, tf.shape(given)[1] - 1)]
        forced = tf.where(step >= limit, END, forced)[:, None, None]
        is_free = (pieces >= len(SPECIAL_TOKENS)) | (pieces == END)
        chances = tf.where(tf.where(forced == PAD, is_free, pieces == forced), chances, _NEVER)
        chances = tf.where(beams.is_done[..., None], tf.where(pieces == PAD, 0.0, _NEVER), chances)

        scores = beams.scores[..., None] + chances
        lengths = beams.lengths + tf.cast(~beams.is_done, tf.float32)
        merits = scores / ((5 + lengths[..., None]) / 6) ** options.length_penalty
        best = tf.math.top_k(tf.reshape(merits, [rows, beam * count]), beam).indices
        parents, ids = best // count, best % count

        def of_parents(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, parents, batch_dims=1)

        if beam > 1:
            flat = tf.reshape(parents + beam * tf.range(rows)[:, None], [-1])
            cache = tf.nest.map_structure(lambda kept: tf.gather(kept, flat), cache)
        scores = tf.gather(tf.reshape(scores, [rows, beam * count]), best, batch_dims=1)
        is_done = of_parents(beams.is_done) | (ids == END) | (scores < _NEVER / 2)
        history = tf.concat([of_parents(beams.ids), ids[..., None]], 2)
        return [_Beams(history, scores, of_parents(lengths), is_done, cache)]

    heads, size = options.heads, options.hidden // options.heads
    empty = tf.zeros([rows * beam, heads, 0, size])
    places = [(depth, n) for depth in range(options.layers) for n in range(options.shards)]
    start = _Beams(
        tf.fill([rows, beam, 1], START),
        tf.tile([[0.0] + [_NEVER] * (beam - 1)], [rows, 1]),
        tf.zeros([rows, beam]),
        tf.fill([rows, beam], False),
        dict.fromkeys(places, Keyed(empty, empty)),
    )
    kept, table = tf.TensorShape([None, heads, None, size]), tf.TensorShape([None, None])
    shapes = _Beams(
        table.concatenate([None]), table, table, table, dict.fromkeys(places, Keyed(kept, kept))
    )
    [end] = tf.while_loop(lambda beams: ~tf.reduce_all(beams.is_done), advance, [start], [shapes])
    return end.ids[:, 0, 1:], end.scores[:, 0]


def _next(
    network: Symshard, memory: Memory | None, beams: _Beams, step: tf.Tensor, beam: int
) -> tuple[tf.Tensor, Cache]:
    cache: Cache = {}

    def attend_own(place: tuple[int, int], queries: tf.Tensor, *new: tf.Tensor) -> tf.Tensor:
        added = (by_head(own[:, None], network.options.heads) for own in new)
        cache[place] = Keyed(
            *(tf.concat(pair, 2) for pair in zip(beams.cache[place], added, strict=True))
        )
        return attend(queries[:, None], cache[place])[:, 0]

    ids = tf.reshape(beams.ids[..., -1], [-1])
    states = network.decode(
        ids, tf.fill(tf.shape(ids), step), attend_own, memory, _ByBeam(beam), Noise()
    )
    return _ByBeam(beam).spread(tf.nn.log_softmax(network.logits(states))), cache
