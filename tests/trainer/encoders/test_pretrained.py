import json
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from schemas.errors import InputError
from schemas.sections.model import EncoderSize
from tests import toy
from tests.trainer.checkpoint import models
from tests.trainer.stand_ins import classify
from trainer.checkpoint import descriptions
from trainer.checkpoint.reader import Checkpoint
from trainer.encoders import pretrained
from trainer.encoders.families.bert import BertConfig
from trainer.encoders.usage import Usage
from trainer.encoders.weights import read_optimizer_state, read_weights, renamed, warm_start

CONFIG = models.CONFIG.model_dump(exclude={"model_type"})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (tmp_path / "vocab.txt").write_text("\ufeff" + "\r\n".join(toy.PIECES), encoding="utf-8")
    safetensors.numpy.save_file(models.random_weights(), tmp_path / "model.safetensors")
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
        ("config.json", json.dumps(CONFIG | {"model_type": "t5"}), 'but is "t5"'),
        ("config.json", json.dumps(CONFIG | {"vocab_size": 3}), "but 3 embeddings"),
        ("vocab.txt", None, r"vocab\.txt: No such file"),
        ("vocab.txt", "a\nb", r"lacks \[UNK\]"),
        ("model.safetensors", None, "holds no checkpoint.* config.json, vocab.txt"),
        ("model.safetensors", "cut short", r"model\.safetensors: is damaged"),
        ("model.safetensors.index.json", "{}", r"index\.json: is damaged"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "part"}}', "has no part"),
        ("config.json", json.dumps(CONFIG | {"num_attention_heads": 3}), "does not divide"),
        ("config.json", json.dumps(CONFIG | {"num_hidden_layers": 3}), "blocks/2/.* is missing"),
        ("config.json", json.dumps(CONFIG | {"num_hidden_layers": 1}), "beyond the 1 layer "),
        ("config.json", json.dumps(CONFIG | {"type_vocab_size": 1}), r"segments has shape \[2, 8"),
    ],
)
def test_a_bad_folder_is_refused_by_name(folder, name, content, message):
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_text(content)

    with pytest.raises(InputError, match=rf"model\.encoder: .*{message}"):
        pretrained.find(str(folder), fetch_weights=False)


def test_pickled_and_unrelated_weights_are_refused(folder):
    safetensors.numpy.save_file({"other.weight": np.ones(2)}, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"none of a BERT encoder's 37 variables.*other\.weight"):
        pretrained.find(str(folder))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="Pickled weights"):
        pretrained.find(str(folder))


def test_a_warm_start_fails_unless_the_whole_encoder_loads(folder):
    variables = classify(pretrained.find(str(folder))).network().named_variables()
    stored = models.random_weights()
    assert warm_start(variables, stored, list(stored)).new == ["head/kernel", "head/bias"]
    with pytest.raises(InputError, match="0 of 0 variables match"):
        warm_start({}, stored, list(stored))
    del stored["encoder/blocks/1/key/bias"]
    with pytest.raises(InputError, match=r"38 of 41 variables match.*blocks/1/key/bias"):
        warm_start(variables, stored, list(stored))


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


def test_a_tied_decoder_is_the_word_table_and_an_untied_one_is_not(tmp_path):
    words, path = np.ones((3, 2), np.float32), str(tmp_path / "model.safetensors")

    def read(**stored):
        safetensors.numpy.save_file(stored, path)
        return set(read_weights([path]))

    table, decoder = "bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"
    assert read(**{table: words, decoder: words}) == {"encoder/embeddings/words"}
    assert read(**{decoder: words}) == {"encoder/embeddings/words"}
    assert read(**{table: words, decoder: 2 * words}) == {"encoder/embeddings/words", decoder}


def test_the_highest_pushed_version_passes_through_unchanged(tmp_path):
    weights = models.random_weights("query", "masked_lm") | {"combiner/a.b/kernel": np.eye(2, 3)}
    usage = Usage(pooling="mean", similarity="dot", max_length=9)
    models.push(tmp_path / "9", models.random_weights(seed=1))
    models.push(tmp_path / "10", weights, usage)
    pretrained.find(str(tmp_path)).save(str(tmp_path / "copy"))
    copy = pretrained.Pretrained.load(str(tmp_path / "copy"))
    for encoder in (copy, pretrained.find(str(tmp_path / "10"))):
        assert (encoder.config, encoder.usage) == (models.CONFIG, usage)
        np.testing.assert_equal(read_weights(encoder.weight_files), weights)
        assert read_optimizer_state(encoder.weight_files) is None
    size = EncoderSize(layers=1, hidden=4, heads=1, vocabulary=str(tmp_path))
    assert pretrained.find(size).vocabulary.pieces == toy.PIECES


@pytest.fixture
def google_toy():
    return toy.shared("bert_tf1_checkpoint/toy")


@pytest.mark.parametrize("name", ["", "bert_model.ckpt", "bert_model.ckpt.index"])
def test_a_real_tensorflow_1_checkpoint_loads_with_its_moments(google_toy, name, tmp_path):
    pretrained.find(str(google_toy / name)).save(str(tmp_path))
    encoder = pretrained.Pretrained.load(str(tmp_path))
    weights, state = read_weights(encoder.weight_files), read_optimizer_state(encoder.weight_files)
    assert {name: values.shape for name, values in weights.items()} == encoder.config.shapes()
    assert state.moments.keys() == weights.keys()

    stored = tf.train.load_checkpoint(str(google_toy / "bert_model.ckpt")).get_tensor
    assert state.step == stored("global_step") > 0
    for ours, theirs, turn in [
        ("encoder/blocks/1/merge/kernel", "bert/encoder/layer_1/attention/output/dense/kernel", 0),
        ("masked_lm/bias", "cls/predictions/output_bias", 0),
        ("next_sentence/kernel", "cls/seq_relationship/output_weights", 1),
    ]:
        expected = [stored(theirs + suffix) for suffix in ("", "/adam_m", "/adam_v")]
        actual = [part.T if turn else part for part in (weights[ours], *state.moments[ours])]
        np.testing.assert_equal(actual, expected)


def test_every_name_of_bert_base_maps():
    folder = toy.shared("bert_tf1_checkpoint/chinese_L-12_H-768_A-12")
    config = BertConfig.model_validate_json((folder / "bert_config.json").read_text())
    shapes = {name: variable.shape for name, variable in renamed(Checkpoint.open(folder)).items()}
    assert len(shapes) == 206
    assert shapes == config.shapes()
    assert descriptions.read_vocabulary(str(folder)).normalisation.do_lower_case
    with pytest.raises(InputError, match=r"bert_model\.ckpt\.data-\*: is missing"):
        pretrained.find(str(folder), fetch_weights=False)


def test_casing_follows_the_vocabulary_unless_it_is_recorded(folder):
    def lowercases(*pieces):
        (folder / "vocab.txt").write_text("\n".join([*toy.PIECES[:20], *pieces]), encoding="utf-8")
        return pretrained.find(str(folder)).vocabulary.normalisation.do_lower_case

    assert lowercases("<S>", "[unused1]", "中")
    assert not lowercases("The", "##Ж")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert lowercases("The", "##Ж")


def test_half_of_adams_state_is_refused(tmp_path):
    files = models.save_by_name(tmp_path / "a", {"w": np.ones(2), "w/adam_m": np.ones(2)})
    with pytest.raises(InputError, match="w lacks one of Adam's two moments"):
        read_optimizer_state(files)


def test_checking_a_tensorflow_checkpoint_imports_no_tensorflow(folder):
    models.push(folder / "pushed/1", models.random_weights())
    (folder / "old").mkdir()
    models.save_by_name(folder / "old/model.ckpt", models.random_weights())
    shutil.copy(folder / "config.json", folder / "old/bert_config.json")
    shutil.copy(folder / "vocab.txt", folder / "old")
    program = (
        "import sys; from trainer.bert.pretrained import find\n"
        "assert all(find(path, fetch_weights=False).weight_files for path in sys.argv[1:])\n"
        "assert not {'tensorflow', 'apache_beam'} & set(sys.modules)"
    )
    line = [sys.executable, "-c", program, folder / "pushed", folder / "old", folder]
    subprocess.run(line, cwd=toy.ROOT, check=True)
