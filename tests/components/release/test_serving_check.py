import os
import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text_ops

from components.release import export_checks, operations
from components.release.export_checks import check_export
from components.release.probes import Probe, wrong_values
from components.serving.session import Session
from components.serving.warmup import WARMUP_FILE, warmup_requests
from tests import served, toy
from tests.served import takes

TEXTS = {"text": ["a", "bcd"]}
INPUTS = {"serving_default": TEXTS, "grid": {"count": [4], "weight": [2.5]}}
EXPECTED = {
    "serving_default": {
        "score": [1.0, 3.0],
        "probabilities": [[0.5, 0.5], [0.75, 0.25]],
        "upper": ["A", "BCD"],
    },
    "grid": {"cells": [[[10, 11], [12, 13]]]},
}

# Stands in for the stock binary: it takes its flags, and answers with Weft's own services.
STAND_IN = """
import asyncio, sys
from components.serving.rpc import grpc_server
from components.serving.watcher import Watcher

async def main(flags):
    assert flags["--port"] == "0"
    watcher = Watcher(flags["--model_base_path"], flags["--model_name"], print)
    await watcher.start()
    server = grpc_server(watcher)
    server.add_insecure_port("unix:" + flags["--grpc_socket_path"])
    await server.start()
    await server.wait_for_termination()

asyncio.run(main(dict(flag.split("=", 1) for flag in sys.argv[1:])))
"""


@pytest.fixture(autouse=True)
def stock_server(tmp_path, monkeypatch):
    """Hides any real binary, and gives a function that puts a script in its place."""
    programs = tmp_path / "bin"
    programs.mkdir()
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("PYTHONPATH", str(toy.ROOT), os.pathsep)

    def install(source):
        (programs / "tensorflow_model_server").write_text(f"#!{sys.executable}\n{source}")
        (programs / "tensorflow_model_server").chmod(0o755)

    return install


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares the import of TensorFlow where the process is not what is tested."""

    def ask(copy, asked, process):
        session = Session(str(copy))
        return [session.run(question.signature, question.feeds) for question in asked]

    monkeypatch.setattr(export_checks, "_ask_session", ask)


@pytest.fixture
def export(tmp_path):
    return served.save(tmp_path / "export")


def failures(folder, inputs=INPUTS, expected=EXPECTED):
    return [item.reason for item in check_export(str(folder), inputs, expected) if not item.passed]


def add_warmup(folder, inputs):
    (folder / WARMUP_FILE).parent.mkdir(exist_ok=True)
    (folder / WARMUP_FILE).write_bytes(warmup_requests("toy", inputs))


def test_the_server_on_path_is_asked_too(export, stock_server, in_this_process):
    stock_server(STAND_IN)
    checks = check_export(str(export), INPUTS, EXPECTED)
    assert all(item.passed for item in checks), checks
    assert checks[-1].reason == "tensorflow_model_server gives the trainer's answers"

    stock_server("raise SystemExit('no such flag')")
    assert failures(export) == [
        "tensorflow_model_server does not serve the export: it ended with code 1: no such flag"
    ]


def test_other_weights_than_the_trainers_fail_in_every_signature(tmp_path, in_this_process):
    [reason] = failures(served.save(tmp_path / "other", scale=1.001))
    assert (
        "score of serving_default differs in 2 of 2 values: at [0] it is 1.001, not 1.0" in reason
    )
    assert "outputs of regress differs" in reason


@pytest.mark.parametrize(
    ("found", "wanted", "is_same"),
    [
        ([0.50009], [0.5], True),
        ([0.50011], [0.5], False),
        ([100_001.0], [100_000.0], True),
        ([-np.inf], [-np.inf], True),
        ([1.0], [np.inf], False),
        ([np.nan], [np.nan], False),
        ([100_001], [100_000], False),
        ([[1.0]], [1.0], False),
        ([b"1.0"], [1.0], False),
    ],
)
def test_what_counts_as_the_same_answer(found, wanted, is_same):
    question = Probe("s", {}, {"y": np.array(wanted)})
    assert (not list(wrong_values(question, {"y": np.array(found)}))) == is_same


def test_a_constant_output_fails_though_it_is_as_long_as_the_batch(export, in_this_process):
    [reason] = failures(export, {"labelled": TEXTS}, {"labelled": TEXTS})
    assert "labelled gives all the shape [2] for 1 row" in reason


def test_inputs_that_the_export_does_not_take_fail(export):
    [reason] = failures(export, {"gird": TEXTS}, {"gird": {}})
    assert 'unknown signature "gird"' in reason
    [reason] = failures(export, {"grid": TEXTS}, {"grid": {}})
    assert "takes the inputs: count, weight" in reason


def test_a_warm_up_of_the_wrong_type_fails(export, in_this_process):
    add_warmup(export, INPUTS)
    [reason] = failures(export)
    assert 'from loading the export: Input "count" must be of type int32' in reason


def test_an_export_that_needs_this_process_fails(tmp_path):
    def answer(text):
        return {"text": tf.ensure_shape(tf.numpy_function(np.copy, [text], tf.string), [None])}

    tf.saved_model.save(tf.Module(), str(tmp_path / "x"), takes(text=tf.string)(answer))
    asked = {"serving_default": TEXTS}
    unlinked, unanswered = failures(tmp_path / "x", asked, asked)
    assert unlinked.endswith("these operations: PyFunc")
    assert unanswered.startswith("the export fails to answer: serving_default: ")


def test_damaged_files_give_failed_checks(export, tmp_path):
    (export / "variables/variables.data-00000-of-00001").unlink()
    [reason] = failures(export)
    assert reason.startswith("the export does not load in a tf.Session: ")
    assert "variables.data" in reason

    (export / "saved_model.pb").write_bytes(b"\xff" * 9)
    assert failures(export)[0].startswith("the export cannot be read")
    assert failures(tmp_path / "absent") == ["the export cannot be read: it has no saved_model.pb"]


def test_operations_are_found_inside_functions():
    @tf.function(jit_compile=True)
    def fast(x):
        return x + 1

    @tf.function
    def trimmed(x):
        [ids] = text_ops.RoundRobinTrimmer(2).trim([tf.RaggedTensor.from_row_lengths(x, [3])])
        return ids.values

    def graph(function):
        outer = tf.function(lambda x: function(x))
        return outer.get_concrete_function(tf.TensorSpec([3], tf.int32)).graph.as_graph_def()

    assert operations.unlinked(graph(trimmed)) == ["TFText>RoundRobinTrim"]
    assert operations.compiled(graph(trimmed)) == operations.unlinked(graph(fast)) == []
    [name] = operations.compiled(graph(fast))
    assert "fast" in name


def test_a_compiled_function_fails_the_check(tmp_path, in_this_process):
    double = tf.function(lambda x: 2 * x, jit_compile=True)
    signature = takes(x=tf.float32)(lambda x: {"y": double(x)})
    tf.saved_model.save(tf.Module(), str(tmp_path / "x"), {"double": signature})
    [reason] = failures(tmp_path / "x", {"double": {"x": [1]}}, {"double": {"y": [2.0]}})
    assert "XLA switched off" in reason
