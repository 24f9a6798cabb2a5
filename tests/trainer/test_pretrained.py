import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from schemas.errors import InputError
from tests import toy
from tests.trainer.stand_ins import classify
from trainer.bert import pretrained
from trainer.bert.weights import read_weights

CONFIG = {
    "vocab_size": len(toy.PIECES),
    "hidden_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "intermediate_size": 4,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (tmp_path / "vocab.txt").write_text("\ufeff" + "\r\n".join(toy.PIECES), encoding="utf-8")
    safetensors.numpy.save_file({"other.weight": np.ones(2)}, tmp_path / "model.safetensors")
    return tmp_path


def test_a_stored_copy_stands_alone(folder, tmp_path_factory):
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    copy = tmp_path_factory.mktemp("copy")
    pretrained.find(str(folder)).save(str(copy))
    loaded = pretrained.Pretrained.load(str(copy))
    assert loaded.vocabulary.pieces == toy.PIECES
    assert not loaded.vocabulary.normalisation.do_lower_case
    assert loaded.weight_files == [str(copy / "model.safetensors")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", "{", r"config\.json: Expecting"),
        ("config.json", json.dumps(CONFIG | {"model_type": "roberta"}), 'but is "roberta"'),
        ("config.json", json.dumps(CONFIG | {"vocab_size": 3}), "but 3 embeddings"),
        ("vocab.txt", None, r"vocab\.txt: No such file"),
        ("vocab.txt", "a\nb", r"lacks \[UNK\]"),
        ("model.safetensors", None, "Pickled weights"),
        ("model.safetensors", "cut short", r"model\.safetensors is damaged"),
        ("unrelated.txt", "", "0 of 25 variables match"),
    ],
)
def test_a_bad_folder_is_refused_by_name(folder, name, content, message):
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_text(content)

    def load():
        task = classify(pretrained.find(str(folder)))
        task.warm_start(task.network())

    with pytest.raises(InputError, match=rf"model\.encoder: .*{message}"):
        load()


def test_older_names_and_half_precision(tmp_path):
    kernel = np.arange(6).reshape(2, 3)
    stored = {
        "bert.embeddings.LayerNorm.gamma": np.ones(3, np.float16),
        "output_weights": kernel.astype(ml_dtypes.bfloat16),
        "cls_dense.bias": np.ones(2, np.float32),
    }
    safetensors.numpy.save_file(stored, tmp_path / "weights")
    weights = read_weights([str(tmp_path / "weights")])
    assert weights.keys() == {"encoder/embeddings/norm/gamma", "head/kernel", "head/bias"}
    np.testing.assert_array_equal(weights["head/kernel"], kernel.T)
