"""Which eval rows count as trained on."""

import numpy as np
import pytest

from components.data import overlap
from components.data.profiler import _repeats_by_nature, profile_shard
from schemas.tasks import ClassifyOptions, DomainAdaptOptions, TabularOptions
from trainer.io import record_io


def test_letter_case_spacing_and_the_label_do_not_make_a_row_new():
    roles = ClassifyOptions().chosen_roles
    first, second, other = (
        overlap.row_digests({"text": text, "label": label}, roles)
        for text, label in [("My  card", "a"), (" my card\n", "b"), ("my cart", "a")]
    )
    assert first == second != other


def test_a_query_is_seen_only_with_the_same_relevant_document():
    trained = set(overlap.query_digests("q", {"a": 1, "b": 0}))
    assert trained & set(overlap.query_digests("Q", {"a": 2, "c": 1}))
    assert not trained & set(overlap.query_digests("q", {"b": 0, "c": 1}))


def test_a_training_row_without_a_label_gives_nothing_away(tmp_path):
    rows = [{"text": "x", "label": "", "domain": "d"}, {"text": "y", "label": "a", "domain": "d"}]
    rows.append({"text": "z", "label": "a", "domain": "hidden"})
    record_io.write_shard(str(tmp_path), "train", "0.gz", map(record_io.serialise, rows))
    seen = profile_shard(
        str(tmp_path / "Split-train/0.gz"), DomainAdaptOptions.roles, None, ["hidden"]
    )
    assert seen.rows.tolist() == [1]


@pytest.mark.parametrize(
    ("combinations", "is_copy", "by_chance"),
    [(12, False, True), (12, True, True), (700, False, True), (900, True, False), (10**9, 1, 0)],
)
def test_a_table_of_few_categories_repeats_itself_without_any_leak(
    combinations, is_copy, by_chance
):
    train, fresh = np.random.default_rng(0).integers(combinations, size=(2, 2000))
    assert overlap.are_chance_repeats(train, (train if is_copy else fresh)[:500]) == by_chance


def test_a_table_of_measurements_that_was_oversampled_does_not_repeat_by_nature(tmp_path):
    roles = TabularOptions(numbers=["size"]).chosen_roles
    for name, sizes, expected in [("few", 5, True), ("copied", 500, False)]:
        rows = ({"size": float(number % sizes), "label": "a"} for number in range(1500))
        record_io.write_shard(str(tmp_path / name), "train", "0.gz", map(record_io.serialise, rows))
        assert _repeats_by_nature(str(tmp_path / name), roles) == expected
