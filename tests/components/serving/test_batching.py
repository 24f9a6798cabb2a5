import asyncio

import numpy as np
import pytest
from grpc import StatusCode

from components.serving import limits
from components.serving.batching import Batcher
from components.serving.errors import RequestError


class Doubler:
    """Records its batches, and fails on one that holds a negative number."""

    def __init__(self):
        self.batches = []
        self.batcher = Batcher(self.run)

    def run(self, signature, feeds):
        self.batches.append((signature, feeds["x"].tolist()))
        if (feeds["x"] < 0).any():
            raise ValueError(f"{feeds['x'].min()} is negative")
        return {"y": 2 * feeds["x"][: -1 if signature == "short" else None]}

    async def ask(self, values, signature="a", by_row=True):
        answer = await self.batcher.answer(signature, {"x": np.array(values)}, by_row)
        return answer["y"].tolist()


def together(*requests):
    async def gather():
        return await asyncio.gather(*requests, return_exceptions=True)

    return asyncio.run(gather())


def test_concurrent_requests_share_a_batch_if_signature_and_shape_allow():
    model = Doubler()
    answers = together(
        model.ask([1]),
        model.ask([2], "b"),
        model.ask([3, 4]),
        model.ask([[5, 6]]),
        model.ask([7], by_row=False),
        model.ask([8], by_row=False),
    )
    assert answers == [[2], [4], [6, 8], [[10, 12]], [14], [16]]
    assert model.batches == [("a", [1, 3, 4]), ("b", [2]), ("a", [[5, 6]]), ("a", [7]), ("a", [8])]


def test_a_large_request_runs_in_parts_and_lets_a_small_one_pass():
    model = Doubler()
    assert together(model.ask(range(150)), model.ask([7])) == [list(range(0, 300, 2)), [14]]
    assert [len(rows) for _, rows in model.batches] == [64, 1, 64, 22]


def test_a_bad_request_fails_alone_and_with_its_own_error():
    model, numbers = Doubler(), [1, -2, 3, 4, 5, -6, 7]
    answers = together(*(model.ask([number]) for number in numbers))
    assert model.batches[0] == ("a", numbers)
    shown = [str(answer) if isinstance(answer, RequestError) else answer for answer in answers]
    assert shown == [[2], "-2 is negative", [6], [8], [10], "-6 is negative", [14]]


def test_a_missing_row_is_an_error_and_never_a_neighbours_answer():
    model = Doubler()
    answers = together(model.ask([1, 2], "short"), model.ask([3], "short"))
    assert [answer.code for answer in answers] == [StatusCode.INTERNAL] * 2


@pytest.mark.parametrize(
    ("values", "fitting"),
    [(np.zeros(limits.REQUEST_ROWS), 4), (np.zeros((1, limits.REQUEST_BYTES // 8)), 16)],
    ids=["rows", "bytes"],
)
def test_a_full_queue_refuses_and_then_takes_requests_again(values, fitting):
    batcher = Batcher(lambda _, feeds: feeds)
    for _ in range(2):
        *taken, last = together(
            *(batcher.answer("a", {"x": values}, True) for _ in range(fitting + 1))
        )
        assert all(answer["x"].shape == values.shape for answer in taken)
        assert last.code == StatusCode.UNAVAILABLE


def test_the_request_of_a_client_that_left_is_not_run():
    model = Doubler()

    async def leave():
        first, second = (asyncio.create_task(model.ask([1], name)) for name in "ab")
        await asyncio.sleep(0)
        await asyncio.sleep(0)  # The first is running now, and the second waiting.
        first.cancel()
        second.cancel()
        return await model.ask([3], "c")

    assert asyncio.run(leave()) == [6]
    assert [name for name, _ in model.batches] == ["a", "c"]


def test_padded_outputs_are_batched_and_come_out_as_wide_as_alone(monkeypatch):
    batches = []

    def run(_, feeds):
        batches.append(len(feeds["n"]))
        is_item = np.arange(max(feeds["n"].max(), 1)) < feeds["n"][:, None]
        names = np.where(is_item, np.array(b"x", object), np.array(b"", object))
        return {"names": names, "ends": is_item * 7, "count": feeds["n"]}

    batcher = Batcher(run, {"a": {"names": "count", "ends": "count"}})
    asked = [{"n": np.array(own)} for own in ([0], [2, 1], [5], [1] * 64 + [3])]
    answers = together(*(batcher.answer("a", feeds, True) for feeds in asked))
    assert batches == [4, 64, 1]
    for feeds, answer in zip(asked, answers, strict=True):
        np.testing.assert_equal(answer, run("a", feeds))

    monkeypatch.setattr(limits, "ANSWER_BYTES", 10_000)
    [refusal] = together(batcher.answer("a", {"n": np.array([1] * 64 + [100])}, True))
    assert "these 65 rows would hold more" in str(refusal)
