import keras
import numpy as np
import pytest
import tensorflow as tf

from components.inference.explanations import Explanation, Token
from pipeline.cli.explain import drawn
from tests.trainer.stand_ins import ask, of_case, started
from trainer.io.batches import collate
from trainer.layers.noise import Noise

TEXTS = {"text": ["Crème, my  CATS!", ""], "text_pair": ["old " * 20, "owl"]}


def lively(task):
    """A new head is so small that differences would drown in rounding."""
    keras.utils.set_random_seed(0)
    network = started(task)
    for name, variable in network.named_variables().items():
        if name.endswith("head/kernel"):
            variable.assign(np.random.default_rng(0).normal(0, 0.3, variable.shape))
    return network


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    task, _ = of_case("classify", tmp_path_factory.mktemp("saliency"))
    network = lively(task)
    return task, network, ask(task, network, "explain", **TEXTS)


def test_tokens_come_with_their_places_and_those_that_were_cut_are_left_out(classifier):
    *_, found = classifier
    assert found["tokens"].tolist() == [13, 1]
    places = zip(found["roles"][0][:13], found["starts"][0], found["ends"][0], strict=False)
    tokens = [TEXTS[role.decode()][0][start:end] for role, start, end in places]
    assert tokens == ["Crème", ",", "my", "CAT", "S", "!", *["old"] * 7]


@pytest.mark.parametrize("output", ["saliency", "gradient_x_input"])
def test_gradients_are_the_finite_differences(classifier, output):
    task, network, found = classifier
    batch = collate(task.encode({role: tf.constant(texts[:1]) for role, texts in TEXTS.items()}))
    label = task.labels.index(found["explained"][0].decode())

    def probability(token, step):
        class Nudge(Noise):
            def embedded(self, states, packed):
                nudge = step * tf.one_hot(token, 16)[:, None]
                return states + nudge * (states if output == "gradient_x_input" else 1)

        return task.answers(task.forward(network, batch, Nudge()))["probabilities"][0, label]

    assert found["value"][0] == pytest.approx(float(probability(0, 0.0)))
    places = [*range(1, 7), *range(8, 15)]  # all but [CLS] and the two [SEP]
    differences = [(probability(n, 0.02) - probability(n, -0.02)) / 0.04 for n in places]
    scale = np.abs(differences).max()
    assert scale > 1e-2
    np.testing.assert_allclose(found[output][0][:13], differences, atol=0.01 * scale)


@pytest.mark.parametrize(
    ("name", "options", "output", "texts"),
    [
        ("two_factor", {}, "probability", ["text", "text2", "text2_pair"]),
        ("rerank", {"combine": "mean", "max_windows": 3}, "score", ["query", "document"]),
        ("retrieve", {"max_windows": 1}, "score", ["query", "document"]),
    ],
)
def test_integrated_gradients_add_up_to_the_change(tmp_path, name, options, output, texts):
    task, _ = of_case(name, tmp_path, **options)
    network, words = lively(task), ["my cat", "the red owl is here , a plum ! " * 3, "saw"]
    columns = {role: [text] for role, text in zip(texts, words, strict=False)}
    found = ask(task, network, "explain_integrated", **columns)
    assert found["value"] == pytest.approx(ask(task, network, **columns)[output], abs=1e-5)
    change = found["value"][0] - found["baseline"][0]
    assert abs(change) > 1e-2
    assert found["saliency"].sum() == pytest.approx(change, rel=0.01)
    assert set(found["roles"][0]) - {b""} == {role.encode() for role in texts}


def test_the_terminal_gets_every_character_once_and_no_control_code():
    text = "한 \x1b[2J[red]x"
    spans = [(0, 1, 2.0), (0, 1, 1.0), (11, 12, -4.0)]
    tokens = [Token(role="text", text=text[a:b], start=a, end=b, saliency=x) for a, b, x in spans]
    explanation = Explanation(explained="spam\x07", value=0.5, tokens=tokens)
    # The syllable's two tokens add up to 3, and the strongest saliency is 4.
    assert explanation.parts("text", text) == [("한", 0.75), (text[1:11], 0), ("x", -1)]
    lines = drawn("7", explanation, {"text": text}).plain.splitlines()
    assert lines == ["7  spam  0.5", "  한  [2J[red]x", "  raise 한 +3", "  lower x -4"]


def spans(found, texts):
    places = zip(found["roles"][0], found["starts"][0], found["ends"][0], strict=True)
    return [texts[role.decode()][0][start:end] for role, start, end in places if role]


def assert_complete(found, expected):
    assert found["value"][0] == pytest.approx(expected, abs=1e-5)
    change = found["value"][0] - found["baseline"][0]
    assert abs(change) > 1e-3
    assert found["saliency"].sum() == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"reading": "apart", "layers": 1}, marks=pytest.mark.slow)]
)
def test_each_piece_of_evidence_is_explained_in_its_place(tmp_path, options):
    task, _ = of_case("evidence", tmp_path, **options)
    network = lively(task)
    texts = {"claim": ["my cat", "owl"], "evidence": ["Crème here\n \nred owl\nnot read", ""]}
    found = ask(task, network, "explain_integrated", **texts)
    assert spans(found, texts) == ["my", "cat", "Crème", "here", "red", "owl"]
    served = ask(task, network, **texts)["probabilities"].max(1)
    assert_complete({name: values[:1] for name, values in found.items()}, served[0])
    assert (found["tokens"][1], found["value"][1]) == (1, pytest.approx(served[1], abs=1e-5))


@pytest.mark.slow
def test_beside_stored_vectors_the_claim_is_explained(tmp_path):
    task, _ = of_case("stored_evidence", tmp_path)
    network, vectors = lively(task), np.float32(np.arange(10).reshape(1, 1, 2, 5)).tolist()
    columns = {"claim": ["my cat"], "vectors": vectors, "mask": [[[1.0, 0.0]]]}
    found = ask(task, network, "explain_integrated", **columns)
    assert spans(found, columns) == ["my", "cat"]
    assert_complete(found, ask(task, network, **columns)["probabilities"].max())


def test_a_region_is_explained_at_its_class_label(tmp_path):
    task, _ = of_case("multimodal", tmp_path)
    network, numbers = lively(task), np.random.default_rng(0).uniform(1, 40, (1, 3, 10))
    columns = {"query": ["red owl"], "class_labels": ["crème pot\n1"]}
    columns |= {"boxes": numbers[..., :4].tolist(), "features": numbers[..., 4:].tolist()}
    columns |= {"image_h": [50.0], "image_w": [60.0]}
    found = ask(task, network, "explain_integrated", **columns)
    # The third box has no class.
    assert spans(found, columns) == ["red", "owl", "crème pot", "1", ""]
    assert_complete(found, ask(task, network, **columns)["score"][0])
