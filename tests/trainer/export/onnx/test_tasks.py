"""An ONNX model against the TensorFlow code that it was written from."""

import numpy as np
import pytest

from schemas.artifacts.calibration import Abstention, Calibration
from tests import toy
from tests.trainer.export.onnx.pairs import TEXTS, Pair, assert_same, toy_task
from trainer.encoders.families import FAMILIES
from trainer.encoders.usage import Usage


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_classifies_alike_and_nearly_so_in_int8(family, tmp_path):
    pair = Pair(toy_task("classify", family, pairs=True), tmp_path, "float32", "int8")
    # So many tokens take several chunks.
    texts = TEXTS * 4
    exact = pair.assert_alike(texts=texts)["logits"]
    rough = pair.models["int8"].answer(pair.columns("serving_default", texts))["logits"]
    assert 0 < np.abs(rough - exact).max() < 0.08 * np.ptp(exact)


@pytest.mark.parametrize("pooling", toy.slow_except(["cls", "mean", "max"], "max"))
def test_each_pooling_regresses_alike(pooling, tmp_path):
    Pair(toy_task("regress", "modernbert", pooling=pooling), tmp_path).assert_alike()


def test_calibration_and_abstaining_are_in_the_graph(tmp_path):
    task = toy_task({"type": "classify", "abstain": 0.9}, pooling="mean")
    task.prototypes = np.eye(32, dtype=np.float32)[:8]
    plain = Pair(task, tmp_path / "plain")
    confidences = plain.expected({"text": TEXTS})["confidence"]
    fitted = {"threshold": float(np.median(confidences)), "least_similarity": 0.05}
    task.calibration = Calibration(
        temperature=0.999, abstention=Abstention.model_construct(**fitted)
    )
    found = Pair(task, tmp_path).assert_alike()
    assert 0 < found["abstained"].sum() < len(TEXTS)
    assert (found["confidence"] > confidences).all()


@pytest.mark.parametrize("count", toy.slow_except([1, 7], 7))
def test_several_labels_are_chosen_and_joined_alike(count, tmp_path):
    labels = [f"é{number}" for number in range(count)]
    task = toy_task({"type": "classify", "multi_label": True}, labels=labels, pooling="mean")
    task.calibration = Calibration(temperature=2.0, thresholds={"é0": 0.01, "é3": 0.01, "é4": 1.0})
    found = Pair(task, tmp_path).assert_alike()
    assert all(b"\xc3\xa90" in own and b"4" not in own for own in found["label"])


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("bert", {"combine": "attention"}),
        ("roberta", {"combine": "mean", "classes": 3, "loss": "pointwise"}),
        pytest.param(
            "xlm-roberta",
            {"combine": "max", "query_prefix": "the ", "document_prefix": "a: "},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_long_documents_are_reranked_alike(family, options, tmp_path):
    task = toy_task({"type": "rerank", "max_windows": 4, **options}, family)
    found = Pair(task, tmp_path).assert_alike()
    assert found["windows"].max() == 4
    assert found["unread_tokens"].any()


@pytest.mark.parametrize(
    ("family", "towers"),
    [pytest.param("mpnet", "shared", marks=pytest.mark.slow), ("roberta", "separate")],
)
def test_both_towers_embed_alike(family, towers, tmp_path):
    usage = Usage(pooling="mean", query_prefix="my ", document_prefix="a old ", pools_prefix=False)
    task = toy_task({"type": "retrieve", "towers": towers, "max_windows": 3}, family, usage)
    pair = Pair(task, tmp_path)
    for signature in ("serving_default", "query_vectors", "document_vectors"):
        pair.assert_alike(signature)
    whole = pair.assert_alike(texts=["", ""])
    none = pair.models["float32"].answer({"query": [], "document": []})
    assert_same(none, {name: values[:0] for name, values in whole.items()})


@pytest.mark.parametrize(
    ("family", "scheme"),
    [("bert", "iob2"), pytest.param("modernbert", "iob1", marks=pytest.mark.slow)],
)
def test_entities_are_found_alike(family, scheme, tmp_path):
    pair = Pair(toy_task({"type": "tag", "scheme": scheme}, family, max_length=12), tmp_path)
    # These many rows are shared among threads, whose answers differ in width.
    found = pair.assert_alike(texts=TEXTS * 3)
    assert len(set(found["entity_count"])) > 2
    assert not pair.assert_alike(texts=["", " "])["entity_count"].any()
    columns = {
        "text": ["the cat, dog", "owl"],
        "words": np.float32([[[0, 8], [9, 12]], [[0, 0]] * 2]),
    }
    found = pair.models["float32"].answer(columns, "given_words")
    assert_same(found, pair.expected(columns, "given_words"))


@pytest.mark.parametrize("family", toy.slow_except(["distilbert", "xlm-roberta"], "xlm-roberta"))
def test_questions_are_answered_and_declined_alike(family, tmp_path):
    task = toy_task("answer", family)
    task.calibration = Calibration(answer_threshold=0.5)
    pair = Pair(task, tmp_path)
    assert len(set(pair.assert_alike()["answer"])) > 3
    assert not pair.assert_alike(texts=[""])["answer"].any()
