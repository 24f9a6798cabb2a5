"""How `evidence` and `multimodal` use their pieces of evidence and image regions."""

import numpy as np
import pytest
import tensorflow as tf

from schemas.tasks.multimodal import ProductNegatives
from tests.trainer.stand_ins import ask, columns_of, of_case, started
from trainer.tasks.multimodal import negatives, regions


def answer(task, network, rows):
    found = task.signatures()["serving_default"].answer(network, columns_of(task, rows))
    return {name: values.numpy() for name, values in found.items()}


def test_masked_vectors_do_not_count_and_the_others_do(tmp_path):
    task, rows = of_case("stored_evidence", tmp_path)
    vectors = np.random.default_rng(0).normal(size=(2, 2, 5))
    row = rows[0] | {"mask": np.array([[0.0, 0], [1, 0]])}
    masked, real = vectors.copy(), vectors.copy()
    masked[0] = masked[1, 1] = real[1, 0] = 7
    found = answer(task, started(task), [row | {"vectors": v} for v in (vectors, masked, real)])
    np.testing.assert_allclose(found["logits"][0], found["logits"][1], atol=1e-6)
    assert np.abs(found["logits"][0] - found["logits"][2]).max() > 1e-3
    np.testing.assert_allclose(found["weights"], [[0, 1]] * 3)


@pytest.mark.parametrize("reading", ["together", "apart"])
def test_each_piece_of_text_gets_its_weight_in_its_own_place(tmp_path, reading):
    task, _ = of_case("evidence", tmp_path, reading=reading)
    found = ask(task, started(task), claim=["a cat"] * 3, evidence=["", "dog\n\nowl", "a\na\na\na"])
    np.testing.assert_allclose(found["weights"], [[0, 0, 0], [0.5, 0, 0.5], [1 / 3] * 3], atol=1e-6)
    assert found["pieces"].tolist() == [0, 3, 3]
    columns = {"claim": ["a cat"] * 3, "evidence": ["a " * 12, "a " * 15, "a\na\na\na"]}
    cut, more = task.caveats({role: tf.constant(texts) for role, texts in columns.items()}).values()
    assert cut.numpy().tolist() == [reading == "together", True, False]
    assert more.numpy().tolist() == [False, False, True]


def test_a_region_by_hand(tmp_path):
    task, rows = of_case("multimodal", tmp_path)
    row = rows[0] | {"boxes": np.array([[10.0, 15, 35, 45]]), "class_labels": "1"}
    found = regions.regions(columns_of(task, [row]), task.tokenizer, task.options.class_names, 9)
    np.testing.assert_allclose(found["geometry"].values, [[0.2, 0.25, 0.7, 0.75, 0.25]])
    ids = task.tokenizer.ids
    assert found["names"].values[0, :3].numpy().tolist() == [ids["red"] + 1, ids["dog"] + 1, 0]


def test_features_matter_and_the_order_of_regions_does_not(tmp_path):
    task, rows = of_case("multimodal", tmp_path)
    row = rows[2]
    turned = {name: row[name][::-1] for name in ("boxes", "features")}
    variants = [{}, turned | {"class_labels": "2\n1\n0"}, {"features": -row["features"]}]
    scores = answer(task, started(task), [row | variant for variant in variants])["score"]
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)
    assert scores[0] != pytest.approx(scores[2], abs=1e-4)


def test_negatives_exclude_known_matches_and_overlap_prefers_similar_queries():
    queries = tf.ragged.constant([[1, 2], [2, 1], [1, 3], [4], [5], [6]])
    products, matches = tf.constant([0, 1, 2, 3, 0, 5]), tf.constant([True] * 5 + [False])

    def drawn(**options):
        chosen = ProductNegatives(**options)
        draws = (negatives.draw(queries, products, matches, chosen, [n, 0]) for n in range(30))
        return [lists.to_list() for lists in draws]

    for lists in drawn(count=9):
        assert (lists[0][0], sorted(lists[0][1:]), lists[5]) == (0, [2, 3, 5], [5])
    assert sum(lists[0] == [0, 2] for lists in drawn(source="overlap", count=1)) >= 28
    assert sum(lists[0] == [0, 2] for lists in drawn(count=1)) < 20
