"""The server while its folder of versions changes."""

import asyncio
import os
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from components.serving import watcher
from components.serving.session import Session
from components.serving.warmup import WARMUP_FILE, predict_request, warmup_requests
from schemas.errors import InputError
from tests import served
from tests.served import publish, until


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    return {scale: served.save(folder / str(scale), float(scale)) for scale in (1, 2)}


@pytest.fixture
def server(exports, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.02)
    publish(exports[1], tmp_path / "toy/1")
    with served.running(tmp_path / "toy") as server:
        yield server


def with_warmup(export, folder, content):
    shutil.copytree(export, folder)
    (folder / WARMUP_FILE).parent.mkdir()
    (folder / WARMUP_FILE).write_bytes(content)
    return folder


def test_no_request_fails_under_load_across_a_swap(server, exports):
    done, scales = threading.Event(), [[] for _ in range(8)]
    first = weakref.ref(server.watcher.current._session)

    def over_grpc(text):
        request = predict_request("toy", "", {"text": np.array([text], object)})
        response = server.predictions.Predict(request, timeout=60)
        [score] = response.outputs["score"].float_val
        assert score == response.model_spec.version.value * len(text)
        return score

    def client(number):
        ask, text = over_grpc if number > 1 else server.score, "a" * (number + 1)
        while not done.is_set():
            scales[number].append(ask(text) / len(text))

    with ThreadPoolExecutor(len(scales)) as pool:
        clients = [pool.submit(client, number) for number in range(len(scales))]

        def all_saw(scale):
            has_failed = any(client.done() for client in clients)
            return has_failed or all(seen.count(scale) >= 20 for seen in scales)

        try:
            until(lambda: all_saw(1))
            publish(exports[2], server.base / "2")
            until(lambda: all_saw(2))
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None] * len(clients)
    assert all(set(seen) == {1, 2} and seen == sorted(seen) for seen in scales)
    assert server.states() == {2: ("AVAILABLE", "OK"), 1: ("END", "OK")}
    until(lambda: first() is None)


def test_a_half_copied_version_is_passed_over_until_it_is_whole(server, exports, tmp_path):
    half = shutil.copytree(exports[2], tmp_path / "half")
    (half / "variables/variables.data-00000-of-00001").write_bytes(b"")
    publish(half, server.base / "2")
    [event] = until(lambda: server.events)
    assert event.startswith("Version 2 does not load, so version 1 stays: ")
    state, code = server.states()[2]
    assert (state, code != "OK", server.score()) == ("END", True, 1)

    shutil.copytree(exports[2], server.base / "2", dirs_exist_ok=True)
    until(lambda: server.score() == 2)


def test_a_version_that_fails_its_warm_up_stays_out(server, exports, tmp_path):
    poisoned = warmup_requests("toy", {"serving_default": {"text": ["a", "poison"]}})
    for number, content in [(2, poisoned), (3, b"this is no file of records")]:
        publish(with_warmup(exports[2], tmp_path / str(number), content), server.base / str(number))
        until(lambda number=number: len(server.events) == number - 1)
    assert all("stays: warm-up failed" in event for event in server.events)
    assert "poisoned" in server.events[0]
    assert server.score() == 1


def test_warm_up_runs_before_the_version_answers(server, exports, tmp_path, monkeypatch):
    runs, run = [], Session.run

    def recorded(self, name, feeds):
        runs.append((name, *map(len, feeds.values()), server.watcher.current.number))
        return run(self, name, feeds)

    monkeypatch.setattr(Session, "run", recorded)
    grid = {"count": np.array([1, 2], np.int32), "weight": [1, 2]}
    content = warmup_requests("toy", {"serving_default": {"text": ["é"] * 100}, "grid": grid})
    publish(with_warmup(exports[2], tmp_path / "warm", content), server.base / "2")
    until(lambda: server.events)
    default = "serving_default"
    assert runs == [("grid", 1, 1, 1), ("grid", 2, 2, 1), (default, 1, 1), (default, 64, 1)]
    assert server.score() == 2


def test_warm_up_bytes_depend_on_the_values_alone():
    one = {"a": {"text": ["é", "b"], "x": [1, 2.5]}, "b": {"text": ["c"]}}
    same = {"b": {"text": [b"c"]}, "a": {"x": np.array([1, 2.5]), "text": np.array(["é", "b"])}}
    assert warmup_requests("m", one) == warmup_requests("m", same)
    assert warmup_requests("m", one) != warmup_requests("m", one | {"b": {"text": ["d"]}})


def test_it_follows_removals_and_outlives_its_folder(server, exports, tmp_path):
    publish(exports[2], server.base / "10")
    until(lambda: server.score() == 2)
    (server.base / "10").rename(tmp_path / "withdrawn")
    until(lambda: server.score() == 1)

    shutil.rmtree(server.base)
    assert server.score() == 1
    # Of the same sizes as the files that were served, and TensorFlow sees only whole seconds.
    os.utime(exports[2] / "saved_model.pb", (0, 0))
    publish(exports[2], server.base / "1")
    until(lambda: server.score() == 2)
    assert server.states()[1] == ("AVAILABLE", "OK")


def test_it_starts_on_the_highest_version_that_loads_or_says_why_it_cannot(exports, tmp_path):
    def start(folder):
        found = watcher.Watcher(str(folder), "toy", lambda _: None)
        asyncio.run(found.start())
        return found.current.number

    with pytest.raises(InputError, match="holds no model"):
        start(tmp_path)
    (tmp_path / "3").mkdir()
    with pytest.raises(InputError, match="holds no version that loads"):
        start(tmp_path)
    publish(exports[1], tmp_path / "2")
    assert start(tmp_path) == 2
    with pytest.raises(InputError, match="Name the folder above it"):
        start(tmp_path / "2")
