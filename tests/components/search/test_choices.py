import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.search import choices
from components.search.stores import Corpus, Judgment, Query
from schemas.tasks import RetrieveOptions


def mined(**negatives):
    query = Query("q", "", "", 1, {}, {"d2": Judgment(1, 1, "", 1)}, elsewhere={"d4": 1})
    query.candidates = [(10.0 - rank, f"d{rank}") for rank in range(1, 9)]
    query.scores = {"d2": 8.0}
    options = RetrieveOptions(negatives={"count": 9, **negatives})
    return sorted(choices.choose(query, "train", options, Corpus("", [100])).mined)


@pytest.mark.parametrize(
    ("negatives", "expected"),
    [
        ({"ranks": [1, 5]}, ["d1", "d3", "d5"]),
        ({"ranks": [6, 7]}, ["d6", "d7"]),
        ({"margin": 0}, ["d3", "d5", "d6", "d7", "d8"]),
        ({"margin": 5}, ["d7", "d8"]),
        ({"source": "random"}, []),
    ],
)
def test_negatives_keep_to_ranks_and_margin_and_are_relevant_in_no_split(negatives, expected):
    assert mined(**negatives) == expected


@given(st.integers(1, 20), st.integers(0, 40), st.integers(2, 9), st.booleans())
def test_splitting_into_lists_loses_no_document(good, bad, size, anchored):
    lists = choices.split_into_lists(range(1, good + 1), range(-bad, 0), size, anchored)
    dealt = [document for documents in lists for document in documents]
    assert set(dealt) == set(range(-bad, good + 1)) - {0}
    assert sum(document < 0 for document in dealt) == bad
    assert all(len(documents) <= size for documents in lists)
    assert not anchored or all(max(documents) > 0 for documents in lists)
