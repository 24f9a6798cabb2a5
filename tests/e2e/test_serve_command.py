"""`weft serve` and ServingCheck on an export that the pipeline made."""

import contextlib
import http.client
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest
import tensorflow as tf

import weft
from components.release.export_checks import check_export
from components.serving.warmup import WARMUP_FILE, warmup_requests
from pipeline.cli.models import input_opener
from pipeline.labelling import drift as drifting
from pipeline.local.run import run_spec
from schemas.artifacts.reference import HeldOutAnswers
from schemas.artifacts.release import Release
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import served, toy
from tests.served import curl
from trainer.io.exported import Exported

INPUTS = {"text": ["my old cat", "red CRÈME!", ""]}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    spec = toy.project(folder, train={"steps": 3, "precision": "float32"})
    version = run_spec(SpecFile(str(spec))).push.version
    # This name needs quoting in a shell and in a URL.
    copy = shutil.copytree(version, folder / "it's {é}: $x" / "1")
    (copy / WARMUP_FILE).write_bytes(warmup_requests("toy", {"serving_default": INPUTS}))
    return copy


@pytest.fixture(scope="module")
def answers(export):
    return Exported(str(export)).answer(INPUTS)


@contextlib.contextmanager
def command(base, *flags):
    """Starts `weft serve`. Yields the process, and what it printed by each line's first word."""
    line = [os.path.join(os.path.dirname(sys.executable), "weft"), "serve", f"{base.name}/"]
    line += ["--rest-port", "0", "--grpc-port", "0", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(line, cwd=base.parent, **pipes) as process:
        try:
            shown = {}
            while "Try" not in shown:
                printed = process.stdout.readline()
                assert printed, process.stderr.read()
                key, value = printed.strip().split(maxsplit=1)
                shown[key] = value
            yield process, shown
        finally:
            process.kill()


@pytest.mark.slow
def test_the_access_log_can_go_to_stdout(export):
    with command(export.parent, "--access-log", "/dev/stdout") as (process, shown):
        curl(shown["REST"] + ":predict", {"instances": ["a", "b"]})
        process.terminate()
        assert json.loads(process.stdout.read())["rows"] == 2


def test_a_real_export_passes_the_check(export, answers):
    checks = check_export(str(export), {"serving_default": INPUTS}, {"serving_default": answers})
    assert all(item.passed for item in checks), checks
    reasons = " ".join(item.reason for item in checks)
    assert "classify, serving_default, serving_examples are the trainer's" in reasons
    assert "2 warm-up requests ran" in reasons


def test_it_serves_a_real_export_quietly_until_ctrl_c(export, answers):
    with command(export.parent) as (process, shown):
        assert shown["REST"].startswith("http://127.0.0.1:")
        assert shown["gRPC"].startswith("127.0.0.1:")
        environment = os.environ | {"no_proxy": "*"}
        tried = subprocess.check_output(shown["Try"], shell=True, env=environment)
        assert json.loads(tried)["predictions"][0]["label"] in toy.TOPICS

        _, columns = curl(shown["REST"] + ":predict", {"inputs": INPUTS})
        np.testing.assert_allclose(columns["outputs"]["logits"], answers["logits"], atol=1e-5)
        body = {"signature_name": "classify", "examples": [{"text": INPUTS["text"][1]}]}
        [row] = curl(shown["REST"] + ":classify", body)[1]["results"]
        labels, scores = zip(*row, strict=True)
        assert list(labels) == sorted(toy.TOPICS)
        np.testing.assert_allclose(scores, answers["probabilities"][1], atol=1e-5)
        signatures = curl(shown["REST"] + "/metadata")[1]["metadata"]["signature_def"]
        assert signatures["signature_def"]["classify"]["method_name"].endswith("/classify")

        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (0, "")
    assert [line.split()[1] for line in stderr.splitlines()] == ["Loading", "Stopped."]


def test_sigterm_lets_requests_finish_that_are_running_or_arriving(tmp_path):
    started = tmp_path / "started"

    def slow(text):
        with tf.control_dependencies([tf.io.write_file(str(started), "")]):
            end = tf.timestamp() + 1
        [rounds] = tf.while_loop(lambda _: tf.timestamp() < end, lambda count: [count + 1], [0])
        with tf.control_dependencies([rounds]):
            return {"text": tf.identity(text)}

    tf.saved_model.save(tf.Module(), str(tmp_path / "slow/1"), served.takes(text=tf.string)(slow))
    with command(tmp_path / "slow") as (process, shown), ThreadPoolExecutor() as pool:
        url, body = urlsplit(shown["REST"]), b'{"instances": ["b"]}'
        arriving = http.client.HTTPConnection(url.netloc, timeout=60)
        arriving.request("POST", f"{url.path}:predict", headers={"Content-Length": len(body)})
        answer = pool.submit(curl, shown["REST"] + ":predict", {"instances": ["a"]})
        served.until(started.exists)
        process.terminate()
        assert answer.result() == (200, {"predictions": ["a"]})
        arriving.send(body)
        assert json.load(arriving.getresponse()) == {"predictions": ["b"]}
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (". --rest-port {taken} --grpc-port 0", "is taken. Stop what uses it, or choose another"),
        (". --rest-port 0 --grpc-port {taken}", "another with --grpc-port"),
        (". --rest-port {taken} --grpc-port {taken}", "cannot share port"),
        (". --host a..b", '"a..b" is no address'),
        (". --record-share 0.5", "need --record DIR"),
        (". --record kept --record-share 10", "at most 1. Got 10"),
        ("absent", "absent: is no folder"),
    ],
)
def test_what_keeps_it_from_starting_is_said_in_one_line(tmp_path, arguments, said):
    with socket.create_server(("127.0.0.1", 0)) as other:
        given = arguments.format(taken=other.getsockname()[1]).split()
        result = toy.command("weft", "serve", *given, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, said in line) == (2, True), line


def traffic(count, seed, filler=toy.FILLER):
    draw = random.Random(seed)
    words = [word for own in toy.TOPICS.values() for word in own]
    return [" ".join([*draw.choices(filler, k=3), draw.choice(words)]) for _ in range(count)]


def texts_file(path, texts):
    path.write_text("\n".join(texts))
    return str(path)


FOREIGN = ["wo", "ist", "meine", "karte", "bitte", "danke", "heute"]


def compared(version, rows, reference=None, since=None):
    openers = [own and input_opener(str(version), own, None) for own in (rows, reference)]
    result, _ = drifting.drift(str(version), openers[0], "rows", None, openers[1], since)
    return {own["name"]: own["drifted"] for own in result["aspects"]}, result["warnings"]


def test_drift_compares_what_a_version_keeps_and_says_what_an_early_one_lacks(export, tmp_path):
    trained = str(export.parents[1] / "train.csv")
    foreign = texts_file(tmp_path / "foreign.txt", traffic(150, 0, FOREIGN))
    inputs, answers = ["text length", "text words", "text strangers"], ["answers", "confidence"]
    assert compared(export, trained)[0] == dict.fromkeys(inputs + answers, False)
    assert compared(export, foreign)[0].items() >= {("text words", True), ("text strangers", True)}
    with pytest.raises(InputError, match=r"foreign\.txt:1: has no served_at"):
        compared(export, foreign, since="1d")
    with pytest.raises(InputError, match="has 19 rows, and a comparison needs 20"):
        compared(export, texts_file(tmp_path / "few.txt", traffic(19, 0)))

    early = shutil.copytree(export, tmp_path / "early/1")
    release = json.loads((early / Release.file_name).read_text())
    del release["familiarity"], release["files"][HeldOutAnswers.file_name]
    (early / Release.file_name).write_text(json.dumps(release))
    (early / HeldOutAnswers.file_name).unlink()
    found, [warning, *_] = compared(early, foreign)
    assert (list(found), "strangers, answers, confidence" in warning) == (inputs[:2], True)
    found, _ = compared(early, foreign, reference=trained)
    assert (list(found), found["text strangers"]) == (inputs + answers, True)


@pytest.mark.slow
def test_recorded_traffic_feeds_drift_and_suggest(export, tmp_path):
    config, record, texts = tmp_path / "models.config", tmp_path / "kept", traffic(120, 0, FOREIGN)
    base = shutil.copytree(export, tmp_path / "toy/1").parent
    config.write_text(
        f'model_config_list {{ config {{ name: "toy" base_path: "{base}" '
        'model_platform: "tensorflow" version_labels { key: "stable" value: 1 } } }'
    )
    flags = ["--record", record, "--record-share", "1", "--access-log", tmp_path / "access.log"]
    with command(config, *flags) as (process, shown):
        assert shown["Serving"].startswith("toy, version 1 (stable).")
        odd = [" \0\n", '\u2028"']
        curl(shown["REST"] + "/labels/stable:predict", {"instances": [*texts[:97], "", *odd]})
        examples = [{"text": text} for text in texts[100:]]
        curl(shown["REST"] + ":classify", {"signature_name": "classify", "examples": examples})
        process.terminate()
        assert process.wait(60) == 0
    assert [json.loads(own)["rows"] for own in (tmp_path / "access.log").open()] == [100, 20]

    result = toy.command("weft", "drift", "toy", "kept", "--since", "1h", cwd=tmp_path)
    assert (result.returncode, result.stdout[:15]) == (3, "Drift: 120 rows"), result.stderr
    assert "karte" in (tmp_path / "drift.html").read_text()
    try:
        assert weft.drift(base, texts, quiet=True).aspects["text strangers"]["drifted"]
        assert not weft.drift(base, record, reference=traffic(200, 1, FOREIGN), quiet=True).drifted
        picked = weft.suggest(base, record, count=5, quiet=True)
    finally:
        weft.shutdown()
    assert [(row["text"] in texts + odd, row["label"]) for row in picked] == [(True, "")] * 5
