"""Several models from one models.config, with pinned versions and labels."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from components.serving.model_config import parse_config
from components.serving.policy import Policy
from components.serving.warmup import predict_request
from schemas.artifacts.release import Rollback
from schemas.errors import InputError
from tests import served
from tests.served import curl, until
from trainer.io import storage


def entry(name, base, more="", platform='model_platform: "tensorflow"'):
    return f'config {{ name: "{name}" base_path: "{base}" {platform} {more} }}'


def listed(*entries):
    return "model_config_list {\n" + "\n".join(entries) + "\n}"


def pinned(*numbers, **labels):
    text = f"model_version_policy {{ specific {{ versions: {list(numbers)} }} }}"
    return text + "".join(f' version_labels {{ key: "{k}" value: {v} }}' for k, v in labels.items())


@pytest.fixture
def server(plain, tmp_path):
    a, b = (served.plain_versions(tmp_path / name, 1, 2, 3) for name in "ab")
    latest = "model_version_policy { latest { num_versions: 2 } }"
    config = tmp_path / "models.config"
    config.write_text(
        listed(entry("a", a, pinned(1, 2, stable=1, canary=2)), entry("b", b, latest))
    )
    with served.running(config) as server:
        yield server


def ask(server, path):
    """Returns the version that answered, or else the status code."""
    status, answer = curl(f"http://{server.root}/v1/models/{path}:predict", {"instances": ["a"]})
    return answer["predictions"][0]["score"] if status == 200 else status


def rewrite(server, *entries):
    server.events.clear()
    server.base.write_text(listed(*entries))


def said(server, words):
    return until(lambda: [event for event in server.events if words in event])


def test_a_request_reaches_the_version_that_it_names(server):
    expected = {"a": 2, "a/labels/stable": 1, "a/labels/canary": 2, "a/versions/1": 1, "b": 3}
    expected |= {"b/versions/2": 2, "b/versions/1": 404, "a/versions/3": 404, "c": 404}
    expected |= {"a/labels/beta": 400, "b/labels/stable": 400}
    assert {path: ask(server, path) for path in expected} == expected
    request = predict_request("a", "", {"text": np.array([b"a"], object)})
    request.model_spec.version_label = "stable"
    assert server.predictions.Predict(request, timeout=60).model_spec.version.value == 1


def test_a_push_moves_the_latest_and_leaves_the_pinned_even_without_their_files(server, tmp_path):
    shutil.rmtree(tmp_path / "a/1")
    for name in "ab":
        served.plain_versions(tmp_path / name, 4)
    assert said(server, "b: ") == ["b: Version 4 is in service, in place of 2."]
    # A poll may or may not fall within the removal.
    assert all(own.startswith(("a: Version 1 has lost ", "b: ")) for own in server.events)
    paths = ("a", "a/labels/stable", "b", "b/versions/3", "b/versions/2")
    assert [ask(server, path) for path in paths] == [2, 1, 4, 3, 404]


def test_a_rollback_behind_a_pinned_version_is_reported(server, tmp_path):
    served.plain_versions(tmp_path / "next", 4)
    storage.write_manifest(str(tmp_path / "next/4"), Rollback(restores=1, withdraws={2: "", 3: ""}))
    (tmp_path / "next/4").rename(tmp_path / "a/4")
    assert said(server, "rolled back") == [
        "a: Version 2 was rolled back, but is pinned and so stays."
    ]


def test_labels_move_to_a_new_version_without_a_failed_request(server, tmp_path):
    def client():
        seen = [ask(server, "a/labels/canary")]
        while seen[-1] == 2:
            seen.append(ask(server, "a/labels/canary"))
        return seen[-1]

    every = "model_version_policy { all {} }"
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for _ in range(3)]
        a = entry("a", tmp_path / "a", pinned(2, 3, stable=2, canary=3))
        rewrite(server, a, entry("c", tmp_path / "b", every))
    assert [own.result() for own in clients] == [3] * 3
    paths = ("a/labels/stable", "a/versions/1", "b", "c/versions/1")
    assert [ask(server, path) for path in paths] == [2, 404, 404, 1]


def test_a_change_takes_effect_as_a_whole_once_it_can(server, plain, tmp_path, monkeypatch):
    loads, load = [], plain.__init__
    monkeypatch.setattr(plain, "__init__", lambda *own: loads.append(own[1][-3:]) or load(*own))
    rewrite(server, "config {")
    said(server, "The models stay as they are")
    a, b = entry("a", tmp_path / "a", pinned(3, stable=3)), entry("b", tmp_path / "b", pinned(5))
    rewrite(server, a, b)
    said(server, "has no version 5")
    assert [ask(server, path) for path in ("a/labels/stable", "a", "b")] == [1, 2, 3]

    (served.plain_versions(tmp_path / "next", 5) / "5/broken").touch()
    (tmp_path / "next/5").rename(tmp_path / "b/5")
    said(server, "version 5 does not load: it is broken")
    (tmp_path / "b/5/broken").unlink()
    said(server, "in effect")
    assert [ask(server, path) for path in ("a/labels/stable", "a", "b")] == [3, 3, 5]
    assert loads == ["a/3", "b/5", "b/5"]


def test_a_label_needs_its_version_among_those_served(server, tmp_path):
    rewrite(server, entry("b", tmp_path / "b", 'version_labels { key: "stable" value: 1 }'))
    said(server, "version 1 has a label, but is not among those to serve")


def test_the_file_is_read_as_people_save_it():
    old = entry("a", "/a/", "model_version_policy { latest {} }", "model_type: TENSORFLOW")
    text = "# the key config\n" + listed(old, entry("b", "gs://c/b", pinned(7, key=7)))
    found = parse_config(text.replace("\n", "\r\n").encode("utf-8-sig"), "models.config")
    policy = Policy(1, frozenset([7]), {"key": 7})
    assert found == {"a": ("/a", Policy()), "b": ("gs://c/b", policy)}


TWICE = 'version_labels { key: "s" value: 1 } version_labels { key: "s" value: 2 }'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no model"),
        ("custom_model_config {}", "custom_model_config is not supported"),
        (listed(entry("a", "/a", "base: 1")), r'config:2: .*no field named "base"'),
        (listed(entry("a", "/a", pinned(2**63))), "config:2: .*out of range"),
        (listed(entry("a", "/a"), entry("a", "/b")), 'config:3: the model "a" is listed twice'),
        (listed(entry("", "/a")), "has no name"),
        (listed(entry("a", "serving/a")), "absolute base_path.* such as /etc/serving/a"),
        (listed(entry("a", "/a", platform="")), "needs model_platform"),
        (listed(entry("a", "/a", platform='model_platform: "onnx"')), "--engine"),
        (listed(entry("a", "/a", "model_type: TENSORFLOW")), "no model_type"),
        (listed(entry("a", "/a", "logging_config {}")), "logging_config.*Use --record"),
        (listed(entry("a", "/a", "model_version_policy { specific {} }")), "pins no version"),
        (listed(entry("a", "/a", pinned(1, stable=2))), "must be pinned"),
        (listed(entry("a", "/a", TWICE)), "labels twice"),
    ],
)
def test_what_cannot_be_honoured_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_config(text.encode(), "/etc/models.config")
