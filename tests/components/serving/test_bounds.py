"""Large and slow requests take a bounded share of the server, and small ones pass them."""

import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from components.serving import json_answers, limits, rpc
from components.serving.warmup import predict_request
from tests import served
from tests.served import curl, until

MIB = 1 << 20


@pytest.fixture
def server(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 2 * MIB)
    monkeypatch.setattr(limits, "ANSWER_BYTES", 32 * MIB)
    monkeypatch.setattr(limits, "GRPC_UPLOADS", 2)
    with served.running(served.plain_versions(tmp_path / "toy", 1)) as server:
        yield server
        plain.gate.set()


def sent(server, body, length=None):
    """Returns a connection on which a predict request was sent, with any declared length."""
    host, port = server.root.split(":")
    client = socket.create_connection((host, int(port)), timeout=60)
    head = (
        f"POST /v1/models/toy:predict HTTP/1.1\r\nHost: x\r\nContent-Length: {length or len(body)}"
    )
    client.sendall(head.encode() + b"\r\n\r\n" + body)
    return client


def held(server, kind):
    return server.metric("weft_bytes_in_flight", kind=kind)


@pytest.mark.parametrize(
    ("body", "batches"),
    [
        ({"signature_name": "explain_integrated", "inputs": ["a"] * 3}, [[1]] * 3),
        ({"inputs": ["hold" * 10_000] * 3}, [[40_000]] * 3),
    ],
    ids=["explanation", "long texts"],
)
def test_a_small_request_passes_slow_work_which_runs_in_small_parts(server, plain, body, batches):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(curl, f"{server.url}:predict", body)
        until(lambda: plain.runs)
        assert (server.score("ab"), slow.done()) == (1, False)
        plain.gate.set()
        assert slow.result()[0] == 200
    assert [rows for _, rows in plain.runs] == [batches[0], [2], *batches[1:]]


def test_a_short_text_goes_before_longer_ones_that_wait(server, plain):
    with ThreadPoolExecutor(8) as pool:
        for count, texts in enumerate([["hold"], *[["a" * 16_000] * 4] * 3, ["ab"]]):
            pool.submit(curl, f"{server.url}:predict", {"inputs": texts})
            until(lambda rows=[1, 5, 9, 13, 14][count]: server.metric("weft_queue_rows") == rows)
        plain.gate.set()
    assert [rows[0] for _, rows in plain.runs] == [4, 2, 16_000, 16_000]


@pytest.mark.parametrize(("task", "status"), [("classify", 200), ("tag", 400), ("answer", 400)])
def test_a_text_has_a_lower_limit_if_the_model_reads_all_of_it(plain, tmp_path, task, status):
    manifest = served.plain_versions(tmp_path / "toy", 1) / "1/assets.extra/weft.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"task": {"type": task}}))
    with served.running(tmp_path / "toy") as server:
        sizes = limits.DOCUMENT_BYTES, limits.DOCUMENT_BYTES + 1
        codes = [curl(f"{server.url}:predict", {"inputs": ["a", "a" * own]})[0] for own in sizes]
    assert codes == [200, status]


def test_stalled_uploads_are_capped_and_leave_room_for_small_requests(server):
    with sent(server, b"{", MIB), sent(server, b"{", MIB):
        until(lambda: held(server, "requests") == 2 * MIB)
        with sent(server, b"{", MIB) as third:
            answer = third.recv(1000)
        assert (answer[:12], b"Retry-After: 1" in answer) == (b"HTTP/1.1 503", True)
        chunked = curl(f"{server.url}:predict", b" " * MIB, "-H", "Transfer-Encoding: chunked")
        assert (chunked[0], server.score()) == (503, 1)
    until(lambda: held(server, "requests") == 0)


def test_a_stalled_upload_times_out(server, monkeypatch):
    monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0.05)
    with sent(server, b"{", 100) as client:
        assert client.recv(12) == b"HTTP/1.1 408"
    assert held(server, "requests") == 0


def test_stalled_grpc_calls_give_way_to_others_and_time_out(server, monkeypatch):
    monkeypatch.setattr(rpc, "_PATIENCE_SECONDS", 0.3)
    end, call = threading.Event(), server.channel.stream_unary(f"/{rpc.PREDICTIONS}/Predict")
    try:
        stalled = [call.future(iter(end.wait, True)) for _ in range(4)]
        request = predict_request("toy", "", {"text": np.array([b"a"], object)})
        assert server.predictions.Predict(request, timeout=60).outputs["score"].float_val == [1]
        monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0.05)
        assert {own.exception(60).code() for own in stalled} == {grpc.StatusCode.DEADLINE_EXCEEDED}
    finally:
        end.set()


def wide(rows):
    return {"signature_name": "wide", "instances": ["a"] * rows}


def test_an_answer_counts_until_it_is_received_or_its_client_is_cut_off(server, monkeypatch):
    status, answer = curl(f"{server.url}:predict", wide(100))
    assert (status, "more than 32 MiB" in answer["error"]) == (400, True)
    with sent(server, json.dumps(wide(80) | {"instances": ["a" * 9000] * 80}).encode()):
        until(lambda: held(server, "answers") == 80 * (400_000 + 9000))
        assert (curl(f"{server.url}:predict", wide(10))[0], server.score()) == (503, 1)
    until(lambda: held(server, "answers") == 0)
    assert curl(f"{server.url}:predict", wide(3)) == (
        200,
        {"predictions": [[0.33333334] * 10**5] * 3},
    )

    monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0.05)
    with sent(server, json.dumps(wide(80)).encode()) as client:
        until(lambda: server.metric("weft_requests_total", code="DEADLINE_EXCEEDED"))
        received = b""
        with contextlib.suppress(ConnectionError):
            while piece := client.recv(MIB):
                received += piece
    assert (held(server, "answers"), received.endswith(b"0\r\n\r\n")) == (0, False)


def test_long_texts_in_an_answer_stop_it_as_soon_as_they_pass_the_limit(server, plain, monkeypatch):
    def run(self, name, feeds):
        self.runs.append(name)
        return {"label": np.array([b"a" * 200_000] * len(feeds["text"]), object)}

    monkeypatch.setattr(plain, "run", run)
    served.plain_versions(server.base, 2)
    until(lambda: server.events)
    status, answer = curl(f"{server.url}:predict", {"inputs": ["a"] * 1024})
    assert (status, "more than 32 MiB" in answer["error"], len(plain.runs)) == (400, True, 3)


@pytest.mark.parametrize("by_row", [True, False])
def test_an_answer_in_pieces_is_the_json_of_the_whole(monkeypatch, by_row):
    monkeypatch.setattr(json_answers, "_PIECE_VALUES", 40)
    draw = np.random.default_rng(0)
    floats = (draw.normal(size=(50, 6)) * 10.0 ** draw.integers(-40, 38, (50, 6))).astype("float32")
    floats[7, 0], floats[30, 2] = np.inf, -np.inf
    texts = [f'"é\n{number}' for number in range(50)]
    outputs = {"x": floats[:, ::2], "y": floats[:, 0], "is": floats[:, 1] > 0}
    outputs["text"] = np.array([text.encode() for text in texts], object)
    x = [[float(str(value)) for value in row] for row in floats[:, ::2]]
    columns = {"x": x, "y": [row[0] for row in x], "is": outputs["is"].tolist(), "text": texts}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    pieces = list(json_answers.predictions(outputs, by_row))
    assert len(pieces) > 8
    assert json.loads(b"".join(pieces)) == (
        {"predictions": rows} if by_row else {"outputs": columns}
    )


def test_a_folder_numbered_past_the_protocols_integers_is_no_version(server):
    served.plain_versions(server.base, 2**63, 2**63 - 1)
    until(lambda: server.events)
    assert server.states() == {2**63 - 1: ("AVAILABLE", "OK"), 1: ("END", "OK")}
