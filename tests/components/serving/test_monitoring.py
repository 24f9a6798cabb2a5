"""Metrics, health, the version header, the access log and the record."""

import asyncio
import io
import json
import stat
import threading

import aiohttp
import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc

from components.serving.monitoring import recorder
from components.serving.monitoring.metrics import Metrics
from components.serving.monitoring.recorder import Recorder
from components.serving.server import serving
from components.serving.warmup import WARMUP_FILE, predict_request, warmup_requests
from schemas.artifacts import traffic
from schemas.errors import InputError
from tests import served
from tests.served import curl, until

SECRET = "my pin is 4921"


@pytest.fixture
def base(plain, tmp_path):
    base = served.plain_versions(tmp_path / "toy", 3)
    (base / "3" / WARMUP_FILE).write_bytes(warmup_requests("toy", {"": {"text": ["warm"]}}))
    return base


def over_grpc(server, *texts):
    request = predict_request("toy", "", {"text": np.array(texts, object)})
    return server.predictions.Predict.with_call(request, timeout=60)[1]


def ask_and_err(server):
    curl(f"{server.url}:predict", {"instances": [SECRET, "", "hi"]})
    over_grpc(server, SECRET)
    curl(f"{server.url}:predict", {"instances": [{SECRET: "a"}]})
    curl(f"{server.url}4921:predict", {"instances": ["a"]})
    curl(f"{server.url}:predict", {"signature_name": SECRET, "instances": ["a"]})


def recorded(folder):
    paths = sorted(folder.glob(traffic.FILES))
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def test_the_metrics_count_what_clients_asked_and_got(base):
    with served.running(base) as server:
        ask_and_err(server)
        own = {"model": "toy", "version": "3"}
        expected = [
            ("requests_total", {**own, "code": "OK", "protocol": "rest", "method": "predict"}, 1),
            ("requests_total", {**own, "code": "OK", "protocol": "grpc"}, 1),
            ("requests_total", {**own, "code": "INVALID_ARGUMENT"}, 2),
            ("requests_total", {"model": "", "version": "", "code": "NOT_FOUND"}, 1),
            ("request_seconds_count", {**own, "signature": "serving_default"}, 2),
            ("rows_total", own, 4),
            ("batch_rows_count", own, 2),
            ("batch_rows_bucket", {"le": "2.0"}, 1),
            ("answers_total", {**own, "label": "long"}, 2),
            ("answers_total", {**own, "label": "short"}, 2),
            ("abstentions_total", own, 1),
            ("confidence_bucket", {"le": "0.6"}, 2),
            ("confidence_bucket", {"le": "0.9"}, 4),
            ("version_available", own, 1),
        ]
        until(lambda: server.metric("weft_requests_total") == 5)
        assert [(a, b, server.metric(f"weft_{a}", **b)) for a, b, _ in expected] == expected
        assert "pin" not in server.get("/monitoring/prometheus/metrics")[2]


def test_the_series_of_long_retired_versions_are_dropped():
    metrics = Metrics()
    for number in range(1, 6):
        metrics.count_batch(("toy", number), 1)
        metrics.set_versions({("toy", number): 0})
    page = metrics.page().decode()
    assert [number for number in range(1, 6) if f'version="{number}"' in page] == [3, 4, 5]
    assert 'weft_version_available{model="toy",version="4"} 0.0' in page


def test_each_label_of_a_multi_label_answer_counts_and_unknown_ones_do_not():
    metrics, labels = Metrics(), np.array([[b"a", b"b"], [b"a", b""], [b"c", b""]], object)
    outputs = {"label": labels[:, 0], "labels": labels, "label_count": np.array([2, 1, 1])}
    metrics.count_answers(("toy", 1), {b"a", b"b"}, outputs)
    lines = [own for own in metrics.page().decode().split("\n") if own.startswith("weft_answers_t")]
    assert [(line.split('"')[1], line.split()[1]) for line in lines] == [("a", "2.0"), ("b", "1.0")]


def test_a_response_names_the_version_that_answered(base):
    with served.running(base) as server:
        assert server.get("/v1/models/toy/metadata")[1]["Weft-Model-Version"] == "3"
        served.plain_versions(base, 4)
        until(lambda: server.events)
        assert ("weft-model-version", "4") in over_grpc(server, "a").initial_metadata()
        curl(f"{server.url}:predict", {"instances": ["a"]}, "-D", str(base / "headers"))
    assert "Weft-Model-Version: 4" in (base / "headers").read_text()


def test_the_access_log_has_each_request_and_none_of_its_text(base):
    lines = []
    with served.running(base, access_log=lines.append) as server:
        ask_and_err(server)
    entries = [json.loads(line) for line in lines]
    assert sorted((own["protocol"], own["code"], own["rows"]) for own in entries) == [
        ("grpc", "OK", 1),
        ("rest", "INVALID_ARGUMENT", 0),
        ("rest", "INVALID_ARGUMENT", 0),
        ("rest", "NOT_FOUND", 0),
        ("rest", "OK", 3),
    ]
    assert {own["client"] for own in entries} == {"127.0.0.1"}
    assert "4921" not in "".join(lines)


def test_it_is_live_while_it_loads_and_ready_only_until_it_stops(base, plain, monkeypatch):
    loading, load = threading.Event(), plain.__init__
    monkeypatch.setattr(plain, "__init__", lambda *given: loading.wait(60) and load(*given))
    server = served.Server(base)
    names = health_pb2.HealthCheckResponse.ServingStatus.Name

    async def probe(http, checks):
        codes = [(await http.get(f"/{route}")).status for route in ("livez", "readyz")]
        return *codes, names((await checks.Check(health_pb2.HealthCheckRequest())).status)

    async def main():
        stop = asyncio.Event()

        async def serve():
            async with serving(server.watcher, *server.sockets):
                await stop.wait()

        running = asyncio.create_task(serve())
        async with (
            aiohttp.ClientSession(f"http://{server.root}") as http,
            grpc.aio.insecure_channel(server.target, [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            checks = health_pb2_grpc.HealthStub(channel)
            assert await probe(http, checks) == (200, 503, "NOT_SERVING")
            early = asyncio.ensure_future(http.get("/v1/models/toy"))
            loading.set()
            assert (await early).status == 200
            assert await probe(http, checks) == (200, 200, "SERVING")
            watched = checks.Watch(health_pb2.HealthCheckRequest(service="toy"))
            assert names((await watched.read()).status) == "SERVING"
            stop.set()
            assert names((await watched.read()).status) == "NOT_SERVING"
        await running

    asyncio.run(main())


def test_the_record_holds_texts_and_answers_for_its_owner_alone(base, plain, tmp_path):
    plain.gate.set()
    with served.running(base, recorder=Recorder(str(tmp_path / "kept"), 1, 10**6)) as server:
        ask_and_err(server)
        curl(f"{server.url}:predict", {"signature_name": "explain_integrated", "inputs": ["why"]})
        over_grpc(server, b"\xff" + b"a" * 30_000)
    rows = recorded(tmp_path / "kept/toy")
    assert [row["text"][:14] for row in rows] == [SECRET, "", "hi", SECRET, "\ufffd" + "a" * 13]
    answers = {"label": "long", "confidence": 0.85, "abstained": False, "score": 3, "version": 3}
    assert rows[0].items() >= {f"served_{name}": own for name, own in answers.items()}.items()
    assert (len(rows[-1]["text"]), rows[-1]["served_cut"]) == (recorder.LONGEST_TEXT, True)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "kept").rglob("*")}
    assert modes == {0o700, 0o600}


def keep(record, texts, model="toy", signature="serving_default", key="text"):
    feeds = {key: np.array(texts, object)}
    if sample := record.sample(model, 1, signature, ["text"], feeds, {}):
        record.write(sample)


def test_the_record_is_a_sample_that_drops_its_oldest_files_and_no_others(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/mine.jsonl").write_text("{}")
    for start in (0, 2000):  # The second server must count the first one's files.
        record = Recorder(str(tmp_path), 0.5, 20_000)
        for first in range(start, start + 2000, 50):
            keep(record, [b"%d" % number for number in range(first, first + 50)])
            assert sum(own.stat().st_size for own in tmp_path.glob(f"*/{traffic.FILES}")) <= 20_000
    numbers = sorted(int(row["text"]) for row in recorded(tmp_path / "toy"))
    assert 3300 < numbers[0] < numbers[-1] > 3970
    assert 0.35 < len(numbers) / (4000 - numbers[0]) < 0.65
    assert (tmp_path / "toy/mine.jsonl").exists()


def test_the_record_keeps_only_an_examples_inputs_and_stays_in_its_folder(tmp_path):
    example = tf.train.Example()
    for name in ("text", "user"):
        example.features.feature[name].bytes_list.value.append(name.encode())
    record = Recorder(str(tmp_path), 1, 10**6)
    keep(record, [example.SerializeToString()], "../a", "classify", "inputs")
    keep(record, [b"q"], "b", "search", "query")
    [row] = recorded(tmp_path / traffic.folder_name("../a"))
    assert (row["text"], "user" in row) == ("text", False)
    assert recorded(tmp_path / "b.search")[0]["query"] == "q"
    with pytest.raises(InputError, match=r"no record of c, only of: .*b\.search"):
        traffic.recorded_files(str(tmp_path), "c")


@pytest.mark.parametrize("kept", [0, 1])
def test_a_full_disk_leaves_neither_half_a_line_nor_an_empty_file(tmp_path, monkeypatch, kept):
    class Full(io.FileIO):
        def write(self, line):
            return super().write(line[:5])

    record = Recorder(str(tmp_path), 1, 10**6)
    keep(record, [b"a"] * kept)
    monkeypatch.setattr(recorder, "open", lambda *given, **_: Full(*given), raising=False)
    with pytest.raises(OSError, match="the disk is full"):
        keep(record, [b"b"])
    assert [json.loads(own.read_text())["text"] for own in tmp_path.glob("toy/*")] == ["a"] * kept


def test_a_record_that_cannot_be_written_fails_no_request(base, tmp_path):
    with served.running(base, recorder=Recorder(str(tmp_path / "kept"), 1, 10**6)) as server:
        (tmp_path / "kept/toy").write_text("in the way")
        assert [server.score(), server.score()] == [3, 3]
        until(lambda: server.metric("weft_lost_lines_total", file="record") == 2)
    assert server.events == ["The record cannot be written: File exists"]
