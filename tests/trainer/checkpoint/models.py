"""Toy checkpoints with random weights, and the outputs of Weft's network for them."""

import numpy as np
import tensorflow as tf

from tests import toy
from tests.trainer.stand_ins import classify
from trainer.checkpoint import locate
from trainer.encoders.families.bert import BertConfig
from trainer.encoders.pooling import EncoderWithHead, PooledEncoder
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import Usage
from trainer.encoders.weights import read_weights, warm_start
from trainer.io.batches import collate
from trainer.layers.noise import Noise
from trainer.tokenizers.vocabulary import Vocabulary

CONFIG = BertConfig(
    vocab_size=len(toy.PIECES),
    hidden_size=8,
    num_hidden_layers=2,
    num_attention_heads=2,
    intermediate_size=12,
    max_position_embeddings=128,
    id2label=dict(enumerate(toy.TOPICS)),
)
VOCABULARY = Vocabulary(pieces=toy.PIECES)


def random_weights(*parts, seed=0):
    """Returns random weights for the encoder, the pooler and `parts`."""
    shapes = CONFIG.shapes() | {"head/kernel": (8, 3), "head/bias": (3,)}
    tower = ("encoder", "pooler")
    shapes |= {f"query/{name}": shapes[name] for name in shapes if name.startswith(tower)}
    draw = np.random.default_rng(seed)
    return {
        name: draw.normal(name.endswith("gamma"), 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
        if name.startswith(tower + parts)
    }


def push(folder, weights, usage=None, vocabulary=VOCABULARY):
    """Writes a SavedModel that holds its weights and its description as an export does."""
    module = tf.Module()
    module.weights = {name: tf.Variable(values) for name, values in weights.items()}
    tf.saved_model.save(module, str(folder))
    Pretrained(CONFIG, vocabulary, [], usage or Usage()).save(str(folder / "assets.extra"))
    return str(folder)


def save_by_name(prefix, arrays):
    tensors = [tf.constant(values) for values in arrays.values()]
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(arrays),
        shape_and_slices=[""] * len(arrays),
        tensors=tensors,
    )
    return locate.weight_files(prefix)


def answers(encoder, texts, pooling="pooler", tower=""):
    """Returns logits if `encoder` has a head, and otherwise pooled vectors."""
    stored = read_weights(encoder.weight_files)
    stored = {name.removeprefix(tower): stored[name] for name in stored if name.startswith(tower)}
    if "head/bias" in stored:
        network = EncoderWithHead(encoder.config, pooling, len(stored["head/bias"]), 0.0)
    else:
        network = PooledEncoder(encoder.config, pooling)
    assert warm_start(network.named_variables(), stored, []).new == []
    packed = collate(classify(encoder).encode({"text": tf.constant(texts)}))["input"]
    return network(packed, noise=Noise()).numpy()
