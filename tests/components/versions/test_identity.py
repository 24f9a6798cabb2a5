"""Which models count as the same, and which stay out after a rollback."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from components.evaluation.scorer.baseline import find_baseline
from components.versions import identity, store
from components.versions.publishing import roll_back
from schemas.artifacts.release import Release
from tests import fake_versions, toy
from tests.fake_versions import as_first_released, refusal

OWN = {"type": "mine:Task", "module_folder": "/here"}
CHANGES = [{"threshold": 0.3}, {"labels": ("a", "c")}, {"explains": True}, {"scale": 2.0}]


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ({}, {}),
        ({}, {"layout": {"relabel": {"x": "a"}}}),
        ({}, {"task": {"type": "classify", "multi_label": True, "class_weights": {"a": 2}}}),
        ({"task": OWN}, {"task": OWN | {"module_folder": "/there"}}),
    ],
)
def test_the_same_model_is_not_pushed_twice(run, base, first, again):
    run(1, **first)
    assert run(1, **again)[:2] == (str(base / "1"), False)
    as_first_released(base)
    assert run(1, **again)[:2] == (str(base / "1"), False)


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_a_change_to_what_is_served_is_pushed_and_withdrawn_alone(run, base, change):
    run(1)
    assert run(1, **change).is_new
    assert store.read_release(str(base / "2")).baseline == 1
    roll_back(str(base), None)
    assert run(1)[:2] == (str(base / "3"), False)
    assert "was version 2, which was rolled back" in refusal(run(1, **change))
    assert run(1, threshold=0.7).is_new


def test_a_withdrawn_threshold_does_not_return_under_another_label_name(run, base):
    run(1), run(1, threshold=0.3), roll_back(str(base), None)
    assert "was version 2" in refusal(run(1, threshold=0.3, labels=("a", "c")))


def test_a_change_to_an_own_task_counts_even_if_no_probe_shows_it(run):
    run(1, task=OWN)
    assert run(1, task=OWN, threshold=0.51).is_new


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("change", [{}, *CHANGES], ids=str)
def test_withdrawn_weights_stay_out_in_any_guise(run, base, change, is_early):
    run(1), run(2)
    (base / "3").mkdir()
    (base / "4").mkdir()
    (base / "4/saved_model.pb").write_text("not ours")
    assert roll_back(str(base), None) == (str(base / "5"), 1)
    if is_early:
        as_first_released(base)
    assert run(3).is_new
    assert "was version 2, which was rolled back" in refusal(run(2, **change))


def test_a_rollback_withdraws_all_that_it_skips_until_one_is_named_again(run, base):
    run(1), run(2), run(3), run(4)
    roll_back(str(base), 2)
    shutil.rmtree(base / "4")
    assert "was version 3" in refusal(run(3))
    assert "That version is gone or damaged" in refusal(run(4))
    roll_back(str(base), 3)
    assert run(3)[:2] == (str(base / "6"), False)
    assert run(1).is_new
    assert run(3).is_new
    assert "was version 4" in refusal(run(4))


def test_further_rollbacks_go_further_back_and_past_withdrawn_versions(run, base):
    run(1), run(2), run(3), roll_back(str(base), None), run(4)
    assert [roll_back(str(base), None)[1] for _ in range(2)] == [4, 1]
    assert all(run(weights).version is None for weights in (2, 3, 4))
    roll_back(str(base), 5)
    assert roll_back(str(base), None)[1] == 1


def test_a_rerun_is_judged_against_what_the_push_was(run, base, tmp_path):
    run(1), run(2)
    again = fake_versions.export(tmp_path / "again", 2)
    assert find_baseline(str(base), again).folder == str(base / "1")


def test_weights_are_the_same_under_other_names_and_another_order_of_labels(tmp_path):
    def digest(name, head):
        folder = fake_versions.export(tmp_path / name, 0)
        prefix = f"{folder}/variables/variables"
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=[name], shape_and_slices=[""], tensors=[head])
        return identity.weights_digest(folder)

    head = np.arange(6.0).reshape(3, 2)
    assert digest("head", head) == digest("output", head[:, ::-1]) != digest("other", head[::-1])


def test_a_version_of_the_first_release_is_recognised_and_withdrawn(run, base, tmp_path):
    shutil.unpack_archive(toy.ROOT / "tests/stored/version-1.tar.xz", tmp_path)
    again = shutil.copytree(base / "1", tmp_path / "again")
    (again / Release.file_name).unlink()
    with open(again / "saved_model.pb", "ab") as graph:
        graph.write(b"\x7a\x01x")
    assert fake_versions.push(str(again), base)[:2] == (str(base / "1"), False)

    (base / "1").rename(base / "2")
    fake_versions.push(fake_versions.export(tmp_path / "first", 1), tmp_path / "other")
    Path(tmp_path, "other/1").rename(base / "1")
    roll_back(str(base), None)
    assert "was version 2, which was rolled back" in refusal(fake_versions.push(str(again), base))


def test_a_change_in_the_way_of_splitting_is_a_warning_once(run):
    by_row = {"split_by": "row", "spec": {"data": {"eval": 0.1}}}
    run(1)
    [warning] = run(2, release=by_row).warnings
    assert "For version 1 it was split by a hash of the inputs, so rows have moved" in warning
    assert not run(3, release=by_row).warnings
    assert "more varied" in run(4, release=by_row | {"split_by": "inputs"}).warnings[0]
    assert not run(5, release=by_row | {"spec": {"data": {"eval": ["test.csv"]}}}).warnings
