"""The contract of an encoder family, for every registered one, against `transformers`."""

import json
import shutil

import keras
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from schemas.errors import InputError
from schemas.steps.task import TaskConfig
from schemas.tasks import PretrainOptions
from tests import toy
from tests.task_cases import CASES
from tests.trainer import stand_ins
from trainer.encoders import pretrained
from trainer.encoders.convert import hugging_face, tf1
from trainer.encoders.convert.portable import portable
from trainer.encoders.families import FAMILIES, read_config
from trainer.encoders.weights import read_weights
from trainer.io.batches import collate
from trainer.io.exported import Exported
from trainer.layers.draws import deferring
from trainer.layers.noise import Noise
from trainer.tasks.protocols import CouplesRows, implements

each_family = pytest.mark.parametrize("kind", FAMILIES)
WITH_ENCODER = [name for name, case in CASES.items() if TaskConfig(task=case.task).task.has_encoder]
ROLES = ("text", "text_pair", "label")


def found(peers, kind, name="classifier", **options):
    return pretrained.find(str(peers["root"] / kind / name), **options)


def columns(peers):
    return {"text": tf.constant(peers["texts"]), "text_pair": tf.constant(peers["pairs"])}


@each_family
def test_states_logits_and_gradients_match(peers, kind):
    task, theirs = stand_ins.classify(found(peers, kind), roles=ROLES), peers["families"][kind]
    network = task.network()
    start = task.warm_start(network)
    assert start.new == start.unused == []
    labelled = columns(peers) | {"label": tf.constant(["animal", "animal", "tool", "food"])}
    batch = collate(task.records(labelled, None) | {"weight": tf.ones(4)})
    assert batch["input"].ids.numpy().tolist() == theirs["ids"]
    states = network.encoder(batch["input"], noise=Noise())
    np.testing.assert_allclose(states, theirs["tokens"], atol=1e-4)

    with tf.GradientTape() as tape:
        outputs = task.forward(network, batch, Noise())
        [loss] = (mean.reduce() for mean in task.losses(batch, outputs).values())
    np.testing.assert_allclose(outputs["logits"], theirs["logits"], atol=1e-4)
    gradients = tape.gradient(loss, network.named_variables())
    expected = read_weights([str(peers["root"] / kind / "gradients.safetensors")])
    assert gradients.keys() == expected.keys()
    assert isinstance(gradients["encoder/embeddings/words"], tf.IndexedSlices)
    for name, values in expected.items():
        ours = tf.convert_to_tensor(gradients[name]).numpy()
        # PyTorch never trains the rows of the padding token, even where a text spells it.
        rows = np.arange(len(values)) != 1 if values.ndim > 1 and "embeddings" in name else ...
        np.testing.assert_allclose(ours[rows], values[rows], 1e-3, 1e-4, err_msg=name)


@each_family
def test_the_masked_lm_head_matches_and_the_shapes_are_the_networks(peers, kind):
    encoder = found(peers, kind, "masked_lm")
    task = stand_ins.task(PretrainOptions(), encoder)
    network = stand_ins.started(task)
    shapes = {name: tuple(own.shape) for name, own in network.named_variables().items()}
    assert shapes == encoder.config.shapes()
    packed = collate(stand_ins.classify(encoder, roles=ROLES).encode(columns(peers)))["input"]
    states = tf.gather(network.encoder(packed, noise=Noise()), packed.firsts + 1)
    expected = peers["families"][kind]["piece_logits"]
    np.testing.assert_allclose(network.piece_logits(states), expected, atol=1e-4)


@each_family
@pytest.mark.parametrize("name", ["classifier", "masked_lm"])
def test_a_conversion_is_what_transformers_saved(peers, kind, name, tmp_path):
    source, original = found(peers, kind, name), peers["root"] / kind / name
    source.save(str(tmp_path / "stored"))
    stored = pretrained.Pretrained.load(str(tmp_path / "stored"))
    assert (stored.config, stored.vocabulary) == (source.config, source.vocabulary)
    hugging_face.write(portable(stored, "source", None, False), str(tmp_path))

    ours, theirs = (
        safetensors.numpy.load_file(own / "model.safetensors") for own in (tmp_path, original)
    )
    theirs.pop("lm_head.decoder.bias", None)  # MPNet saves this tied variable twice.
    np.testing.assert_equal(ours, theirs)
    ours, theirs = (json.loads((own / "config.json").read_text()) for own in (tmp_path, original))
    for key in (ours.keys() & theirs.keys()) - {"eos_token_id", "sep_token_id", "label2id"}:
        assert ours[key] == theirs[key] or ours[key] is None, key
    assert pretrained.find(str(tmp_path)).vocabulary == source.vocabulary


@each_family
def test_a_pruned_encoder_keeps_the_chosen_layers(peers, kind):
    whole, pruned = found(peers, kind), found(peers, kind, layers=[0, 2])
    assert [pruned.config.pattern(n) for n in (0, 1)] == [whole.config.pattern(n) for n in (0, 2)]
    assert read_config(pruned.config.settings()) == pruned.config
    variables = stand_ins.started(stand_ins.classify(pruned)).named_variables()
    expected = read_weights(whole.weight_files)["encoder/blocks/2/key/kernel"]
    np.testing.assert_array_equal(variables["encoder/blocks/1/key/kernel"], expected)


@pytest.mark.slow
@each_family
@pytest.mark.parametrize("case", WITH_ENCODER)
def test_every_task_learns_and_answers(peers, kind, case, tmp_path, monkeypatch):
    folder = str(peers["root"] / kind / "masked_lm")
    monkeypatch.setattr(stand_ins, "stored_encoder", lambda _: folder)
    task, rows = stand_ins.of_case(case, tmp_path, {"max_length": 32})
    network = stand_ins.started(task)
    given = stand_ins.columns_of(task, rows[:4]) if task.options.source != "search" else None
    if given is None:
        given = {
            role: tf.constant([row[role] for row in rows[:4]]) for role in ("query", "document")
        }
    else:
        features = {"id": tf.constant(list("abcd")), "weight": tf.ones(4)}
        batch = collate(features | task.records(given | features, tf.constant([0, 0], tf.int64)))
        batch["progress"] = tf.ones_like(batch["weight"]) / 2
        with tf.GradientTape() as tape:
            outputs = task.forward(network, batch, Noise(tf.constant([0, 0], tf.int64)))
            outputs |= task.shared(batch, outputs) if implements(task, CouplesRows) else {}
            loss = sum(mean.reduce() for mean in task.losses(batch, outputs).values())
        gradients = tape.gradient(loss, list(network.named_variables().values()))
        assert 0 < tf.linalg.global_norm([own for own in gradients if own is not None]) < np.inf
    for name, signature in task.signatures().items():
        roles = [role.name for role in signature.inputs]
        if name != "explain_integrated" and set(roles) <= set(given):
            answers = signature.answer(network, {role: given[role] for role in roles})
            assert all(np.isfinite(own).all() for own in answers.values() if own.dtype.is_floating)


def test_weights_that_are_not_loaded_get_the_values_that_they_would_have_had(tmp_path):
    task = stand_ins.classify(stand_ins.small_encoder(tmp_path))
    keras.utils.set_random_seed(3)
    plain = task.network().named_variables()
    keras.utils.set_random_seed(3)
    with deferring() as deferred:
        variables = task.network().named_variables()
    loaded = "encoder/embeddings/words"
    deferred.draw(variables, [loaded])
    assert not variables.pop(loaded).numpy().any()
    for name, variable in variables.items():
        np.testing.assert_array_equal(variable, plain[name])


@pytest.mark.parametrize(
    ("labels", "order"),
    [(["0", "1", "2"], [0, 1, 2]), (["Food", "Tool", "animal"], [1, 2, 0])],
)
def test_a_published_head_loads_for_labels_by_number_or_in_another_case(peers, labels, order):
    encoder = found(peers, "distilbert")
    task = stand_ins.classify(encoder, dict.fromkeys(labels, 1))
    stored = read_weights(encoder.weight_files)
    np.testing.assert_array_equal(task.adapt(stored)["head/bias"], stored["head/bias"][order])


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("bert", {"model_type": "deberta-v2"}, "similar model .* is answerdotai/ModernBERT-base"),
        ("bert", {"model_type": "camembert"}, "similar model .* is FacebookAI/xlm-roberta-base"),
        ("bert", {"position_embedding_type": "relative_key"}, "position_embedding_type should"),
        ("roberta", {"is_decoder": True}, "is_decoder should"),
        ("roberta", {"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ("distilbert", {"activation": "mish"}, 'but is "mish"'),
        ("mpnet", {"relative_attention_num_buckets": 64}, "relative_attention_num_buckets"),
        ("modernbert", {"rope_scaling": {"rope_type": "yarn"}}, 'but is "yarn"'),
        ("modernbert", {"mlp_bias": True}, "expand/bias is missing"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused(peers, kind, settings, message, tmp_path):
    path = shutil.copytree(peers["root"] / kind / "masked_lm", tmp_path / "model") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    with pytest.raises(InputError, match=message):
        pretrained.find(str(path.parent))


def test_only_bert_converts_to_googles_format(peers, tmp_path):
    with pytest.raises(InputError, match="writes BERT only, and this model is MPNet"):
        tf1.write(portable(found(peers, "mpnet"), "source", None, False), str(tmp_path))


@pytest.mark.slow
def test_a_pretrained_version_becomes_a_retriever_with_prefixes(peers, tmp_path):
    toy.write_jsonl(tmp_path / "texts.jsonl", ({"text": text} for text in toy.documents(40)))
    toy.write_jsonl(tmp_path / "pairs.jsonl", toy.search_rows(40))
    pretrain = {"type": "pretrain", "whole_word": True, "next_sentence": False}
    retrieve = {"type": "retrieve", "query_prefix": "query: ", "document_prefix": "passage: "}
    retrieve |= {"towers": "separate", "negatives": "bm25"}
    for name, task, rows, encoder in [
        ("first", pretrain, "texts.jsonl", str(peers["root"] / "modernbert/masked_lm")),
        ("second", retrieve, "pairs.jsonl", "serving/first"),
    ]:
        spec = {"name": name, "task": task, "data": {"train": rows, "eval": 0.3, "validation": 0}}
        spec |= {"model": {"encoder": encoder, "max_length": 24}, "train": {"steps": 3}}
        (tmp_path / "spec.yaml").write_text(json.dumps(spec))
        done = toy.command("weft", "run", "spec.yaml", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert " 0 new" in done.stdout + done.stderr

    done = toy.command("weft", "checkpoint", "convert", "serving/second", "out/st", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    theirs = toy.peer("converted.py", tmp_path / "out", json.dumps(peers["texts"]))["st"]
    export = Exported(str(tmp_path / "serving/second/1"))
    for role in ("query", "document"):
        ours = export.answer({role: peers["texts"]}, f"{role}_vectors")["vector"]
        np.testing.assert_allclose(ours, theirs[role], atol=1e-4)
    explained = export.answer({"query": ["red fox"], "document": ["old dog"]}, "explain")
    assert explained["ends"][0, :4].tolist() == [3, 7, 3, 7]
    assert np.abs(explained["saliency"][0, :4]).min() > 0
