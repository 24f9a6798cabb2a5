import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from schemas.sections.data import Data
from schemas.sections.model import Model
from schemas.tasks import RerankOptions, RetrieveOptions
from tests.trainer import stand_ins
from tests.trainer.stand_ins import ask, started
from trainer.tokenizers import windows


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return stand_ins.small_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.mark.parametrize(
    ("length", "piece", "stride", "expected"),
    [
        (7, 3, 3, [(0, 3), (3, 6), (6, 7)]),
        (2, 3, 3, [(0, 2)]),
        (0, 3, 3, [(0, 0)]),
        (11, 4, 6, [(0, 4), (4, 8), (8, 11)]),
        (7, 4, None, [(0, 4), (3, 7)]),
    ],
)
def test_windows_worked_out_by_hand(length, piece, stride, expected):
    cut = windows.cut(tf.constant([length]), piece, stride, 99)
    assert list(zip(cut.starts.numpy(), cut.ends.numpy(), strict=True)) == expected


@given(st.integers(0, 60), st.integers(1, 9), st.none() | st.integers(1, 12), st.integers(1, 9))
def test_every_token_is_in_a_window_or_counted_as_unread(length, piece, stride, limit):
    cut = windows.cut(tf.constant([length]), piece, stride, limit)
    spans = list(zip(cut.starts.numpy(), cut.ends.numpy(), strict=True))
    assert {n for span in spans for n in range(*span)} == set(range(length - int(cut.unread[0])))
    assert all(end - start <= piece for start, end in spans)
    assert len(spans) == limit if cut.unread[0] else len(spans) <= limit


def test_a_long_query_is_capped_or_the_spec_refused(encoder):
    task = stand_ins.task(RerankOptions(), encoder, max_length=8)
    answer = ask(task, started(task), query=["the old red cat is"], document=["my small dog !"])
    assert (answer["windows"], answer["unread_tokens"]) == (2, 0)
    [problem] = RerankOptions(query_length=5).misfits(Data(train="a.csv"), Model(max_length=8))
    assert problem.key == ("task", "query_length")


@pytest.mark.parametrize(
    "options",
    [
        *(RerankOptions(combine=name) for name in ("max", "mean", "first", "attention")),
        RerankOptions(loss="pointwise", classes=3),
        RetrieveOptions(),
        RetrieveOptions(towers="separate", loss="hinge"),
    ],
)
def test_the_passage_is_the_best_window_whatever_the_other_rows(encoder, options):
    task = stand_ins.task(options, encoder, max_length=8)
    network, document = started(task), "Crème, 山 my OLD cats   is here ! the red fox"
    alone = ask(task, network, query=["cat"], document=[document])
    among = ask(task, network, query=["a " * 30, "cat", ""], document=["a " * 99, document, ""])
    assert among["score"][1] == pytest.approx(alone["score"][0], abs=1e-5)

    scores = alone["window_scores"][0, : alone["windows"][0]]
    start, end = (alone[f"window_{edge}"][0, scores.argmax()] for edge in ("starts", "ends"))
    assert alone["passage"][0].decode() == document[start:end] != ""
    assert (alone["start"], alone["end"]) == (start, end)
    if not getattr(options, "classes", None):
        combined = np.mean if getattr(options, "combine", "") == "mean" else np.max
        assert alone["score"][0] == pytest.approx(combined(scores), abs=1e-6)
