"""The baseline's labels under today's `data.relabel`, `label_case` and `data.retired`."""

import types

import numpy as np
import pytest

from components.evaluation.scorer.renames import RenamedExport, find_renames, retired_labels
from schemas.artifacts.manifests import ExportManifest
from schemas.sections.data import FileLayout

SWAP = {"relabel": {"a": "b", "b": "a"}}
SWAP_BACK = {"b": "z", "z": "b"}


def manifest(labels, layout=None, outputs=("label",)):
    fields = {"task": "classify", "inputs": [], "layout": FileLayout(**layout or {})}
    return ExportManifest(**fields, outputs=outputs, vocabularies={"label": labels.split()})


@pytest.mark.parametrize(
    ("before", "then", "labels", "now", "renames"),
    [
        ("a b", {}, "b z", {"relabel": {"a": "z"}}, {"a": "z"}),
        ("b z", {"relabel": {"a": "z"}}, "b z", {"relabel": {"a": "z"}}, {}),
        ("a b", {}, "a b", SWAP, {"a": "b", "b": "a"}),
        ("a b", SWAP, "a b", SWAP, {}),
        ("a b", SWAP, "a b", {}, {"a": "b", "b": "a"}),
        ("a b c", {}, "b c", {"relabel": {"a": "b"}}, {"a": "b"}),
        ("b c", {"relabel": {"a": "b"}}, "a b c", {}, {}),  # a merge that is undone
        ("b z", {"relabel": {"a": "z"}}, "b y", {"relabel": {"a": "y"}}, {"z": "y"}),
        ("b z", {"relabel": {"a": "z"}}, "b y", {"relabel": {"z": "y"}}, {"z": "y"}),
        ("b z", {"relabel": {"a": "z"}}, "b z", {}, {}),  # the files now say z themselves
        ("b z", {"relabel": {"a": "z"}}, "b z", {"relabel": {"a": "b", "b": "z"}}, SWAP_BACK),
        ("A b", {}, "a b", {"label_case": "lower"}, {"A": "a"}),
        ("a b", {"label_case": "lower"}, "A b", {}, {"a": "A"}),
        ("A b", {}, "b z", {"label_case": "lower", "relabel": {"A": "Z"}}, {"A": "z"}),
        ("a b c", {}, "b c", {"relabel": {"a": ""}}, {"a": ""}),
        ("a b c", {}, "b c", {}, {}),
    ],
)
def test_renames(before, then, labels, now, renames):
    assert find_renames(manifest(before, then), manifest(labels, now)) == renames


def test_a_label_is_retired_under_either_name_and_only_once_it_is_gone():
    candidate = manifest("b c", {"relabel": {"a": "z"}})
    for listed in (["a", "b"], ["z", "b"]):
        retired = retired_labels(listed, candidate)
        assert find_renames(manifest("a b c"), candidate, retired) == {"a": ""}


def answers(renames, outputs, **given):
    given["probabilities"] = np.array([[0.3, 0.4, 0.3], [0.8, 0.1, 0.1]], np.float32)
    export = types.SimpleNamespace(manifest=manifest("a b c", {}, outputs), answer=lambda *_: given)
    renamed = RenamedExport(export, renames)
    return renamed.manifest.vocabularies["label"], renamed.answer({})


def test_renamed_labels_take_their_probabilities_along_and_merged_ones_add_up():
    labels, found = answers({"a": "z"}, ["label"])
    assert (labels, list(found["label"])) == (["b", "c", "z"], [b"b", b"z"])
    np.testing.assert_allclose(found["probabilities"], [[0.4, 0.3, 0.3], [0.1, 0.1, 0.8]])
    labels, found = answers({"a": "c"}, ["label"])
    np.testing.assert_allclose(found["probabilities"], [[0.4, 0.6], [0.1, 0.9]], 1e-6)


def test_with_several_labels_a_retired_one_is_no_longer_answered():
    given = np.array([[b"b", b"c", b""], [b"a", b"", b""]], object)
    labels, found = answers({"a": "", "c": "z"}, ["label", "labels"], labels=given)
    assert labels == ["b", "z"]
    assert found["labels"].tolist() == [[b"b", b"z", b""], [b""] * 3]
    np.testing.assert_allclose(found["probabilities"], [[0.4, 0.3], [0.1, 0.1]])
