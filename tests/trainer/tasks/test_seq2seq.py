import keras
import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

from schemas.sections.train import Train
from tests import toy
from tests.trainer.stand_ins import ask, of_case, on_rows, records_of
from trainer.io.batches import collate
from trainer.io.packing import Sequences
from trainer.layers.noise import Noise
from trainer.metrics.language import bleu, overlaps
from trainer.tasks.seq2seq.decoding import search
from trainer.tokenizers.pieces import END, START
from trainer.training.loop import Training
from trainer.training.step import Learner

SOURCES = ["the red cat is here", "owl", "a dog", "my old , old saw !"]
TARGETS = ["rice", "the small fox is here !", "a plum", "soup"]


def made(folder, case="seq2seq"):
    task = of_case(case, folder, {"max_length": 12}, layers=2, beam=3)[0]
    keras.utils.set_random_seed(0)
    return task, task.network()


def batch_of(task, sources, targets):
    columns = {"source": tf.constant(sources), "target": tf.constant(targets)}
    return collate(task.records(columns, None), 40)


def logits_after(network, memory, ids):
    ids = tf.ragged.constant([[START, *ids]], row_splits_dtype=tf.int32)
    target = collate({"target": Sequences(ids, ids)})["target"]
    return network.logits(network.read(target, memory, Noise())).numpy()


def test_a_packed_row_gives_the_loss_of_its_examples_apart(tmp_path):
    task, network = made(tmp_path)
    batch = batch_of(task, SOURCES, TARGETS)
    assert len(batch["source"].grid) == len(batch["target"].grid) == 1
    pairs = zip(SOURCES, TARGETS, strict=True)
    apart = [task.forward(network, batch_of(task, [s], [t]), Noise())["loss"][0] for s, t in pairs]
    np.testing.assert_allclose(task.forward(network, batch, Noise())["loss"], apart, 1e-5)


def test_no_token_sees_a_later_one(tmp_path):
    task, network = made(tmp_path)
    memory = network.remember(batch_of(task, SOURCES[:1], [""])["source"], Noise())
    one, other = (logits_after(network, memory, ids) for ids in ([7, 8, 9, 10], [7, 8, 20, 10]))
    np.testing.assert_array_equal(one[:3], other[:3])
    assert (np.abs(one[3:] - other[3:]).max(1) > 1e-3).all()


def test_label_smoothing_is_that_of_keras(tmp_path):
    task, network = made(tmp_path)
    batch = batch_of(task, SOURCES, TARGETS)
    logits = network.logits(
        network.read(batch["target"], network.remember(batch["source"], Noise()), Noise())
    )
    truth = tf.one_hot(batch["target"].segments, logits.shape[1])
    expected = keras.losses.categorical_crossentropy(truth, logits, True, 0.1)
    np.testing.assert_allclose(task.forward(network, batch, Noise())["smoothed"], expected, 1e-5)


def uncached_search(network, memory, limit, beam):
    """Reads every hypothesis anew from its start, at every step."""
    kept = [([], 0.0)]
    while not all(ids[-1:] == [END] for ids, _ in kept):
        grown = [item for item in kept if item[0][-1:] == [END]]
        for ids, score in (item for item in kept if item[0][-1:] != [END]):
            chances = tf.nn.log_softmax(logits_after(network, memory, ids)[-1]).numpy()
            allowed = [END, *range(5, len(chances))] if len(ids) < limit else [END]
            grown += [([*ids, piece], score + chances[piece]) for piece in allowed]
        kept = sorted(grown, key=lambda item: -item[1] / ((5 + len(item[0])) / 6))[:beam]
    return kept[0]


@pytest.mark.parametrize("beam", [1, 3])
def test_cached_decoding_equals_uncached(tmp_path, beam):
    task, network = made(tmp_path)

    def memory_of(sources):
        return network.remember(batch_of(task, sources, sources)["source"], Noise())

    ids, scores = search(network, memory_of(SOURCES[:2]), tf.zeros([2, 0], tf.int32), 4, beam)
    for source, own, score in zip(SOURCES, ids.numpy(), scores, strict=False):
        expected, expected_score = uncached_search(network, memory_of([source]), 4, beam)
        assert np.trim_zeros(own, "b").tolist() == expected
        assert float(score) == pytest.approx(expected_score, 1e-4)


def test_a_decoder_alone_continues_its_text(tmp_path):
    texts = ["the cat", "", "my old dog is"]
    answers = ask(*made(tmp_path, "decoder_only"), text=texts)["target"]
    assert all(map(bytes.startswith, answers, map(str.encode, texts)))
    assert answers[1]


def test_pieces_give_their_text_back(tmp_path):
    texts = ["Ein Mann's Hut, (rot)!", "„Straße“ – 3,5 km", "日本語 です"]
    options = made(tmp_path)[0].options.model_copy(update={"vocabulary": 200})
    pieces = on_rows(options, [{"source": text, "target": text} for text in texts]).pieces
    spelled = pieces.texts(pieces.ids(tf.constant(texts)).to_tensor())
    assert [text.decode() for text in spelled.numpy()] == texts


@pytest.mark.slow
def test_it_learns_to_translate(tmp_path):
    options = made(tmp_path)[0].options.model_copy(update={"hidden": 16, "layers": 1})
    rows = [
        {**row, "source": row["text"], "target": f"one {row['label']}"} for row in toy.rows(300)
    ]
    task, train = on_rows(options, rows), Train(steps=200, learning_rate=1e-2, precision="float32")
    learner = Learner(task, train)
    Training(learner, train, records_of(task, rows, tmp_path), None, str(tmp_path)).run()
    answers = ask(task, learner.network, source=["my cat", "the old axe is here"])
    assert answers["target"].tolist() == [b"one animal", b"one tool"]


@pytest.mark.parametrize("count", [1, 2, 40])
def test_bleu_is_that_of_sacrebleu(count):
    references = [row["text"] for row in toy.rows(count)]
    answers = [f"A {text[: len(text) * 3 // 4]} old red cat" for text in references]
    expected = sacrebleu.corpus_bleu(answers, [references], lowercase=True).score
    assert bleu(overlaps(answers, references, True).sum(0)[None]) == pytest.approx([expected])
    assert expected > 0
