"""The audit's findings and the choice of rows, on vectors whose truth is known."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from components.labelling import near_duplicates, selection
from components.labelling.audit import Audit
from components.labelling.confusable_labels import confusable_pairs
from components.labelling.labelled_rows import LabelledRow
from schemas import roles
from schemas.errors import InputError
from trainer.tasks.linear_probe import unit_length

SEVERAL = roles.Role("label", "categories", separators=";")


def clusters(centres, spread=0.1):
    """Returns a vector around the axis that each of `centres` names."""
    noise = np.random.default_rng(0).normal(0, spread, (len(centres), 12))
    return unit_length(np.eye(12)[centres] + noise)


def table(labels, texts=(), splits=()):
    texts, splits = dict(texts), dict(splits)
    return [
        LabelledRow(
            f"r{at}",
            "/data/a.csv",
            at + 2,
            splits.get(at, "train"),
            {"text": texts.get(at, f"text {at}")},
            label,
        )
        for at, label in enumerate(labels)
    ]


def test_an_audit_finds_each_kind_of_flaw():
    # The labels "refund" and "return" share one cluster.
    centres = np.repeat([0, 1, 2, 2], 30)
    labels = np.repeat(["balance", "card", "refund", "return"], 30).tolist()
    labels[3], labels[4], labels[40] = "card", "balence", "balance"
    texts = {
        40: "My card.",
        41: "my card",
        10: "how much money is in my account today",
        11: "how much money is on my account today",
    }
    vectors = clusters(centres)
    vectors[11] = vectors[10]
    found = Audit(table(labels, texts, {11: "eval"}), roles.LABEL).findings(vectors)

    worst = {row["id"]: row["suggested_label"] for row in found["rows"][:3]}
    assert worst == {"r3": "balance", "r4": "balance", "r40": "card"}
    scores = [row["score"] for row in found["rows"]]
    assert (len(scores), scores) == (120, sorted(scores, reverse=True))
    assert [[row["line"] for row in group] for group in found["conflicts"]] == [[42, 43]]
    assert [[row["id"] for row in pair] for pair in found["near_duplicates"]] == [["r11", "r10"]]
    assert [(own["label"], own["meant"]) for own in found["typos"]] == [("balence", "balance")]
    assert [own["labels"] for own in found["confusable"]] == [["refund", "return"]]
    notes = {row["id"]: row["note"] for row in found["rows"]}
    assert notes["r40"] == "the same text has another label at a.csv:43"


def test_copies_of_a_wrong_row_do_not_vouch_for_each_other():
    centres = np.array([0] * 20 + [1] * 20 + [0] * 6)
    vectors = clusters(centres, 0.3)
    vectors[40:] = unit_length(np.eye(12)[0] + np.eye(12)[5])
    labels = ["a"] * 20 + ["b"] * 26
    rows = table(labels, dict.fromkeys(range(40, 46), "a copy"))
    found = Audit(rows, roles.LABEL).findings(vectors)["rows"]
    assert all(row["score"] > 0.5 for row in found if row["text"] == "a copy")


def test_a_missing_one_of_several_labels_is_found():
    sets = [["a"], ["b"], ["a", "b"], []] * 20
    vectors = unit_length(np.array([["a" in own, "b" in own, 0.5] for own in sets], float))
    labels = ["\n".join(own) for own in sets]
    labels[2] = "a"
    worst = Audit(table(labels), SEVERAL).findings(vectors)["rows"][0]
    assert (worst["id"], worst["label"], worst["suggested_label"]) == ("r2", "a", "a;b")


def test_one_label_is_nothing_to_audit():
    with pytest.raises(InputError, match="at least two labels"):
        Audit(table(["a"] * 5), roles.LABEL)


def test_the_auc_of_a_pair_is_scikit_learns():
    draw = np.random.default_rng(1)
    labels = np.repeat([0, 1], [70, 20])
    first = np.clip(draw.normal(0.55 - 0.05 * labels, 0.15), 0.01, 0.99)
    [pair] = confusable_pairs(np.column_stack([first, 1 - first]), labels)
    assert pair.auc == pytest.approx(roc_auc_score(labels == 0, first))


def test_near_duplicates_are_found_without_comparing_all_pairs(monkeypatch):
    monkeypatch.setattr(near_duplicates, "_LEAF_ROWS", 100)
    draw = np.random.default_rng(2)
    vectors = unit_length(draw.normal(size=(1500, 32)))
    texts = [draw.bytes(20).hex() for _ in vectors]
    vectors[:200] = unit_length(vectors[500:700] + draw.normal(0, 0.03, (200, 32)))
    texts[:100] = [f"{own}x" for own in texts[500:600]]
    twins = near_duplicates.near_duplicates(texts, vectors, np.arange(1500) < 300)
    # Rows 100 to 199 have a close vector but another text.
    assert twins.items() <= {row: row + 500 for row in range(100)}.items()
    assert len(twins) >= 95


def test_uncertainty_is_one_minus_the_margin():
    chances = np.array([[0.5, 0.1, 0.4], [0.0, 1.0, 0.0]])
    assert selection.uncertainty(chances) == pytest.approx([0.9, 0])
    assert selection.uncertainty(chances, is_multi_label=True) == pytest.approx([1, 0])


def test_the_chosen_rows_cover_the_clusters_and_not_only_the_least_sure():
    centres = np.repeat(range(5), 10)
    chosen = selection.varied(clusters(centres, 0.02), 1 - centres / 10, 5)
    assert centres[chosen].tolist() == [0, 1, 2, 3, 4]


def test_equal_vectors_still_give_as_many_rows_as_asked_for():
    assert len(set(selection.varied(np.ones((20, 3)), np.zeros(20), 6).tolist())) == 6
