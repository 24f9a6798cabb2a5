"""Toy tasks on any encoder family, each beside its ONNX model."""

import functools

import numpy as np
import tensorflow as tf

from schemas.sections.model import Model
from schemas.steps.task import TaskConfig
from tests import toy
from tests.task_cases import LABELS
from tests.trainer.stand_ins import GivenAnalysis
from tests.trainer.tokenizers import tiny
from trainer.encoders.families import read_config
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import Usage
from trainer.export.onnx.writer import write_onnx
from trainer.layers.draws import deferring
from trainer.onnx_engine.model import OnnxModel
from trainer.tasks.base import Context, task_class

TEXTS = [row["text"] for row in toy.rows(6)]
TEXTS += ["", "Crème <pad> brûlée,  山水 and\ta tab!", "the old cat is here , my dog ! " * 9]
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_OWN_KEYS = {
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 48},
    "modernbert": {"local_attention": 6, "global_attn_every_n_layers": 2},
    "roberta": {"type_vocab_size": 1, "hidden_act": "gelu_new"},
    "xlm-roberta": {"type_vocab_size": 1, "hidden_act": "silu"},
    "mpnet": {"hidden_act": "relu"},
}


def toy_task(task, family="bert", usage=None, pairs=False, labels=LABELS, **model):
    """Returns a task on an encoder of a family, with that family's kind of tokenizer."""
    tokenizer = tiny.tokenizer("bert" if family == "distilbert" else family)
    sizes = _SIZES | {"intermediate_size": 48, "vocab_size": tiny.MOST_PIECES}
    config = read_config({"model_type": family, **sizes, **_OWN_KEYS.get(family, {})})
    encoder = Pretrained(config, tokenizer.vocabulary, [], usage or Usage())
    options = TaskConfig(task=task).task
    counts = {"label": dict.fromkeys(labels, 1), "rows": {"all": 4}, "bands": {"0": 1, "1": 1}}
    analysis = GivenAnalysis(counts, ["text_pair"] * pairs)
    settings = Model(**{"max_length": 24, "explain": False} | model)
    built = task_class(options)(options, Context(settings, analysis, encoder))
    built.tokenizer = tokenizer
    return built


def randomised(task):
    """Returns the task's network, with random weights that are large enough to tell texts apart."""
    with deferring():
        network = task.network()
    draw = np.random.default_rng(0)
    for name, variable in network.named_variables().items():
        variable.assign(draw.normal(name.endswith("gamma"), 0.2, variable.shape).astype("f"))
    return network


class Pair:
    """A task's network with random weights, in TensorFlow and in ONNX."""

    def __init__(self, task, folder, *precisions):
        self.task, self.network = task, randomised(task)
        folders = {own: str(folder / own) for own in precisions or ["float32"]}
        write_onnx(task, self.network, folders)
        self.models = {
            own: OnnxModel(str(folder), files, cores=2) for own, files in folders.items()
        }

    def columns(self, signature, texts):
        roles = self.task.signatures()[signature].inputs
        return {role.name: texts[n:] + texts[:n] for n, role in enumerate(roles)}

    def expected(self, columns, signature="serving_default"):
        tensors = {role: tf.constant(own) for role, own in columns.items()}
        answers = self.task.signatures()[signature].answer(self.network, tensors)
        return {name: values.numpy() for name, values in answers.items()}

    def assert_alike(self, signature="serving_default", texts=TEXTS):
        """Checks the float32 model against TensorFlow, and returns its answers."""
        columns = self.columns(signature, texts)
        found = self.models["float32"].answer(columns, signature)
        assert_same(found, self.expected(columns, signature))
        return found


def assert_same(found, expected, tolerance=2e-5):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert (found[name].dtype, found[name].shape) == (values.dtype, values.shape), name
        close = functools.partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance)
        compare = close if values.dtype.kind == "f" else np.testing.assert_array_equal
        compare(found[name], values, err_msg=name)
