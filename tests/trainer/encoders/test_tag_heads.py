"""A stored tagger's head on data with other tags."""

import numpy as np
import pytest

from schemas.errors import InputError
from schemas.spans import tag_names
from trainer.encoders.tag_heads import matched_head, unmatched_labels


def matched(stored, labels):
    numbers = np.arange(1.0, 1 + len(stored))
    return matched_head(numbers[None], numbers, dict(enumerate(stored)), tag_names(labels))


def test_tags_are_matched_by_name_and_a_new_label_starts_unlikely():
    kernel, bias = matched(["I-LOC", "O", "B-PER", "B-LOC", "I-PER"], ["loc", "tool"])
    assert kernel.tolist() == [[2, 4, 1, 0, 0]]
    assert bias[3:].max() < bias[:3].min()
    assert matched(["O", "B-PER"], ["x"]) == matched(["LABEL_0", "LABEL_1"], ["x"]) == ()


def test_a_head_without_b_tags_continues_an_entity_rather_than_begins_another():
    kernel, bias = matched(["O", "PER"], ["PER"])
    assert kernel.tolist() == [[1, 2, 2]]
    assert bias[1] < bias[2]


def test_a_bilou_head_is_refused():
    with pytest.raises(InputError, match="has tags with L and U"):
        matched(["O", "B-x", "I-x", "L-x", "U-x"], ["x"])


def test_labels_that_the_data_lack_get_a_warning():
    names = dict(enumerate(["O", "B-PER", "B-ORG"]))
    assert unmatched_labels(names, ["per", "org", "new"]) == []
    [problem] = unmatched_labels(names, ["PERSON", "ORG"])
    assert "knows PER," in problem.message
    assert "learn PERSON from the start" in problem.message
