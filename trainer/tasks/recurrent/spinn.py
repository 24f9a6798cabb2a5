"""Labels a sentence pair, composing each along its binary parse (Bowman et al., 2016)."""

from collections.abc import Mapping

import tensorflow as tf

from schemas.records import Scalar, Tokens
from schemas.tasks import SpinnOptions
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features
from trainer.io.packing import Sequences
from trainer.layers.core import Embedding, LayerNorm, Linear, Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Outputs
from trainer.tasks.labelled import Labelled
from trainer.tasks.recurrent.base import WordTask
from trainer.tasks.recurrent.parses import reductions, transitions, without_brackets
from trainer.tasks.recurrent.tree_encoder import TreeEncoder
from trainer.tokenizers.words import split_words

_SENTENCES = ("text", "text_pair")


class SpinnNetwork(Part):
    def __init__(self, options: SpinnOptions, words: Embedding, labels: int) -> None:
        super().__init__()
        self.words = words
        self.trees = TreeEncoder(options, words.size)
        # In place of the paper's batch norm, which would make a row depend on its batch.
        self.norm = LayerNorm(4 * options.hidden, 1e-5)
        self.hidden = Linear(4 * options.hidden, options.classifier)
        self.head = Linear(options.classifier, labels)


class Spinn(Labelled[SpinnOptions], WordTask[SpinnOptions]):
    layout = {"steps": Tokens("next_ids", "reduces", "step_counts"), "label": Scalar("int64")}

    @classmethod
    def split(cls, options: SpinnOptions, texts: tf.Tensor) -> tf.RaggedTensor:
        leaves = options.model_copy(update={"tokens": "spaces"}) if options.trees else options
        return split_words(without_brackets(texts), leaves)

    def encode(self, columns: Columns) -> Features:
        texts = tf.reshape(tf.stack([columns[role] for role in _SENTENCES], 1), [-1])
        reduces = reductions(texts) if self.options.trees else None
        steps = transitions(self.ids(texts), reduces, self.context.model.max_length)
        pairs = tf.range(0, tf.size(texts) + 1, 2)
        return {
            "steps": Sequences(
                *(tf.RaggedTensor.from_row_splits(own, pairs, validate=False) for own in steps)
            )
        }

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        return self.too_long(
            *(self.split(self.options, columns[r]).row_lengths() for r in _SENTENCES)
        )

    def network(self) -> SpinnNetwork:
        return SpinnNetwork(self.options, self.embedding(), len(self.labels))

    def forward(self, network: SpinnNetwork, batch: Batch, noise: Noise) -> Outputs:
        packed = batch["steps"]
        vectors = noise.dropout(network.words.rows(packed.ids), self.dropout / 2)
        sentences = network.trees.encode(vectors, packed)
        # Padding rows may have no sentences of their own.
        rows = tf.size(batch["weight"]) if "weight" in batch else tf.size(packed.firsts) // 2
        places = tf.minimum(tf.range(2 * rows), tf.size(packed.firsts) - 1)
        first, second = (tf.gather(sentences, places[side::2]) for side in (0, 1))
        joined = network.norm(tf.concat([first, second, first - second, first * second], 1))
        hidden = tf.nn.relu(network.hidden(noise.dropout(joined, self.dropout)))
        return {"logits": network.head(noise.dropout(hidden, self.dropout))}
