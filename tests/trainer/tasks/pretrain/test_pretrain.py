import json
import types
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from schemas.errors import InputError
from schemas.sections.train import Train
from schemas.tasks import PretrainOptions
from tests import toy
from tests.trainer import stand_ins
from tests.trainer.stand_ins import ask, shares, started
from trainer.encoders import pretrained, weights
from trainer.io import record_io
from trainer.io.batches import collate
from trainer.layers.noise import Noise
from trainer.tokenizers.vocabulary import Vocabulary
from trainer.training.inputs import Records
from trainer.training.step import Learner

TINY = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return stand_ins.small_encoder(tmp_path_factory.mktemp("encoder"))


def pretrain(encoder, max_length=16, **options):
    return stand_ins.task(PretrainOptions(**options), encoder, max_length=max_length)


def records(task, texts, seed=0):
    ids = tf.strings.as_string(tf.range(len(texts)))
    columns = {"text": tf.constant(texts), "id": ids, "weight": tf.ones(len(texts))}
    return task.records(columns, tf.constant([seed, 0], tf.int64))


def stored(task, texts, folder):
    serialised = list(record_io.serialise_records(records(task, texts), task.layout).numpy())
    record_io.write_shard(str(folder), "train", "0.gz", serialised)
    return Records([str(folder / "Split-train/0.gz")], len(serialised), task.layout)


def test_it_fills_masks_and_judges_pairs_as_transformers_does():
    texts = ["Paris is the [MASK] of [MASK].", "[MASK]", "The cat sat on the [MASK] all day."]
    pairs = ["It lies on the Seine.", "Yes.", "Stocks fell sharply."]
    expected = toy.peer("pretraining.py", TINY, json.dumps(texts), json.dumps(pairs))
    task = pretrain(pretrained.find(TINY), 128, top_k=100)
    network = task.network()
    assert task.warm_start(network).new == []

    answer = ask(task, network, text=texts)
    real = np.arange(8) < answer["masks"][:, None]
    assert answer["candidates"][real][:, :5].tolist() == [
        [piece.encode() for piece in row[:5]] for row in expected["candidates"]
    ]
    for name in ("logits", "probabilities"):
        np.testing.assert_allclose(answer[name][real], expected[name], atol=1e-4)
    follows = ask(task, network, "next_sentence", text=texts, text_pair=pairs)["probability"]
    np.testing.assert_allclose(follows, expected["follows"], atol=1e-4)


def test_a_mask_far_into_a_text_is_read_with_its_neighbours(encoder):
    task = pretrain(encoder, 7, max_masks=2)
    network = started(task)
    long = "[MASK] a red cat is " + "the " * 50 + "my old [MASK] is here , " + "a [MASK] " * 9
    answer = ask(task, network, text=[long, "[MASK] a red cat is", "my old [MASK] is here"])
    assert answer["masks"].tolist() == [11, 1, 1]
    np.testing.assert_allclose(answer["logits"][0], answer["logits"][1:, 0], atol=1e-5)


def test_records_have_googles_fields_and_follow_the_seed(encoder):
    task, texts = pretrain(encoder, dupe_factor=3, next_sentence=False), ["the old red cat " * 3]

    def serialised(seed):
        return list(record_io.serialise_records(records(task, texts, seed), task.layout).numpy())

    assert serialised(0) == serialised(0) != serialised(1)
    assert len(set(serialised(0))) == 3
    assert set(tf.train.Example.FromString(serialised(0)[0]).features.feature) == {
        *("input_ids", "segment_ids", "next_sentence_labels", "id", "weight"),
        *("masked_lm_positions", "masked_lm_ids", "masked_lm_weights"),
    }


@pytest.mark.parametrize(("text", "masked"), [("cat", 1), ("zzz", 0)])
def test_the_loss_of_one_short_record_is_finite(encoder, text, masked):
    task = pretrain(encoder, next_sentence=False)
    batch = collate(records(task, [text, ""]))
    outputs = task.forward(started(task), batch, Noise())
    loss = float(task.losses(batch, outputs)["masked_lm"].reduce())
    assert outputs["masked"].numpy().tolist() == [masked]
    assert loss == pytest.approx(masked * np.log(len(toy.PIECES)), abs=0.5)


@pytest.mark.parametrize("dynamic", [True, False])
def test_dynamic_masking_hides_other_pieces_of_the_same_text(encoder, tmp_path, dynamic):
    task = pretrain(encoder, next_sentence=False, dynamic_masking=dynamic)
    text = "the old red cat is here , my small dog is a fox !"
    stream = stored(task, [text], tmp_path).shuffled(1, seed=0, vary=task.vary)
    seen = set()
    for batch in stream.take(6):
        ids, positions = batch["input"].ids.numpy(), batch["masked_lm_positions"].values.numpy()
        ids[positions] = batch["masked_lm_ids"].values
        assert " ".join(toy.PIECES[token] for token in ids[1:-1]) == text
        seen.add(tuple(positions))
    assert (len(seen) > 1) == dynamic


def test_validation_counts_the_last_short_batch(encoder, tmp_path):
    task = pretrain(encoder)
    held_out = stored(task, list(toy.documents(9)), tmp_path)
    learner = Learner(task, Train(precision="float32"))
    whole = learner.measure(shares(learner, held_out, held_out.count))
    assert learner.measure(shares(learner, held_out, held_out.count - 1)) == pytest.approx(whole)


def test_the_exports_own_test_covers_whole_texts_whatever_the_options(encoder):
    texts = ["the old red cat is here " * 10, "", "cat"]
    for task in (pretrain(encoder, 8, mask_rate=0.5), pretrain(encoder, 64, whole_word=True)):
        network = started(task)
        sums = ask(task, network, "masked_lm", text=texts)
        assert sums["masked"].tolist() == [9, 0, 1]
        np.testing.assert_allclose(sums["loss"], sums["masked"] * np.log(len(toy.PIECES)), 0.1)


def test_always_answering_that_it_follows_scores_a_half(encoder):
    def answer(columns, signature):
        ones = np.ones(len(columns["text"]))
        return dict.fromkeys(["loss", "restored", "masked", "probability"], ones)

    task = pretrain(encoder)
    examined = task.examine({"text": list(toy.documents(20))}, types.SimpleNamespace(answer=answer))
    assert task.metrics.measure(examined.observations)["next_sentence_accuracy"] == 0.5


def test_a_vocabulary_without_a_mask_is_refused(encoder):
    vocabulary = Vocabulary(pieces=[piece for piece in toy.PIECES if piece != "[MASK]"])
    with pytest.raises(InputError, match=r"has no \[MASK\]"):
        pretrain(replace(encoder, vocabulary=vocabulary))


def test_adam_starts_from_a_checkpoints_moments_on_request(encoder, tmp_path):
    task = pretrain(encoder)
    train = Train(load_optimizer=True, precision="float32")
    with pytest.raises(InputError, match="holds no adam_m"):
        Learner(task, train)

    arrays = {name: part.numpy() for name, part in task.network().named_variables().items()}
    state = weights.OptimizerState(70, {name: (a + 1, a + 2) for name, a in arrays.items()})
    pretrained.write_safetensors(str(tmp_path / "m.safetensors"), arrays | state.as_variables())
    task = pretrain(replace(encoder, weight_files=[str(tmp_path / "m.safetensors")]))
    adam = Learner(task, train).optimizer
    assert int(adam.steps) == 70
    for name, moments in state.moments.items():
        np.testing.assert_array_equal([part.numpy() for part in adam.slots[name].values()], moments)
    assert int(Learner(task, Train(precision="float32")).optimizer.steps) == 0
