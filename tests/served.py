"""Small hand-made SavedModels, and a server over them in a thread of the test's process."""

import asyncio
import contextlib
import http.client
import json
import os
import shutil
import subprocess
import threading
import time

import grpc
import numpy as np
import tensorflow as tf
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from components.serving import engines, ports, watcher
from components.serving.model_set import ModelSet
from components.serving.monitoring.monitor import Monitor
from components.serving.server import serving
from schemas.artifacts.manifests import ExportManifest
from schemas.roles import TEXT
from schemas.tasks.classify import ClassifyOptions
from trainer.export.example_signatures import example_signatures, name_methods
from trainer.io import storage

LABELS = ["long", "short"]


def takes(**dtypes):
    specs = [tf.TensorSpec([None], dtype, name) for name, dtype in dtypes.items()]
    return tf.function(input_signature=specs, autograph=False)


def save(folder, scale=1.0):
    """A model whose `score` is `scale` times a text's bytes, and that fails on "poison"."""
    module = tf.Module()
    module.scale = tf.Variable(scale)

    def answer(text):
        tf.debugging.assert_none_equal(text, "poison", message="poisoned")
        length = tf.cast(tf.strings.length(text), tf.float32)
        long = length / (length + 1)
        return {
            "score": module.scale * length,
            "probabilities": tf.stack([long, 1 - long], 1),
            "upper": tf.strings.upper(text),
        }

    def from_examples(examples):
        return answer(
            **tf.io.parse_example(examples, {"text": tf.io.FixedLenFeature([], "string")})
        )

    def grid(count, weight):
        cells = tf.cast(tf.cast(count, tf.float32) * weight, tf.int32)[:, None, None]
        return {"cells": cells + [[0, 1], [2, 3]]}  # noqa: RUF005 (a tensor's sum)

    signatures = {
        "serving_default": takes(text=tf.string)(answer),
        "grid": takes(count=tf.int32, weight=tf.float32)(grid),
        "echo": takes(text=tf.string)(lambda text: {"text_bytes": text}),
        "inverse": takes(x=tf.float32)(lambda x: {"y": 1 / x}),
        "words": takes(text=tf.string)(lambda text: {"words": tf.strings.split(text).to_tensor()}),
        "labelled": takes(text=tf.string)(lambda text: {"text": text, "all": tf.constant(LABELS)}),
    }
    outputs = signatures["serving_default"].get_concrete_function().structured_outputs
    signatures |= example_signatures(from_examples, outputs, LABELS)
    tf.saved_model.save(module, str(folder), signatures)
    name_methods(str(folder), signatures)
    return folder


class Plain:
    """An engine without TensorFlow. Its `score` is its version's number.

    The text "hold" and any explanation wait while `gate` is clear. A folder with a file named
    "broken" does not load.
    """

    gate, runs = threading.Event(), []

    def __init__(self, folder):
        if os.path.exists(f"{folder}/broken"):
            raise ValueError("it is broken")
        spec, self.number = engines.TensorSpec, int(os.path.basename(folder))
        text, number = {"text": spec(object)}, spec(np.float32)
        outputs = {"label": spec(object), "confidence": number, "abstained": spec(bool)}
        default = engines.signature(text, {**outputs, "score": number})
        wide = engines.signature(text, {"vector": spec(np.float32, (None, 100_000))})
        self.signatures = {"serving_default": default, "explain_integrated": default, "wide": wide}

    def run(self, name, feeds):
        lengths = np.array([len(text) for text in feeds["text"]])
        self.runs.append((name, lengths.tolist()))
        if name == "explain_integrated" or any(own.startswith(b"hold") for own in feeds["text"]):
            assert self.gate.wait(60)
        if name == "wide":
            return {"vector": np.full((len(lengths), 100_000), 1 / 3, np.float32)}
        return {
            "label": np.array([b"long" if own > 5 else b"short" for own in lengths], object),
            "confidence": np.where(lengths > 5, 0.85, 0.55).astype(np.float32),
            "abstained": lengths == 0,
            "score": np.full(len(lengths), self.number, np.float32),
        }


def plain_versions(base, *numbers):
    """Makes the folders of versions that `Plain` can load, and returns `base`."""
    for number in numbers:
        (base / ".new/assets.extra").mkdir(parents=True)
        (base / ".new/saved_model.pb").touch()
        fields = {"task": ClassifyOptions(), "inputs": [TEXT], "outputs": [], "layout": {}}
        manifest = ExportManifest(**fields, vocabularies={"label": LABELS})
        storage.write_manifest(str(base / ".new"), manifest)
        (base / ".new").rename(base / str(number))
    return base


def publish(export, version):
    staged = shutil.copytree(export, version.with_name(".staged"))
    os.rename(staged, version)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def curl(url, body=None, *options):
    """Gives the status and the JSON of the answer. Bytes are sent as they are."""
    line = ["curl", "-sS", "--noproxy", "*", "-m", "60", "-w", "%{http_code}", *options, url]
    if body is not None:
        line += ["--data-binary", "@-"]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
    output = subprocess.run(line, input=body, capture_output=True, check=True).stdout
    return int(output[-3:]), json.loads(output[:-3])


class Server:
    """Serves a folder of versions, or the models of a models.config."""

    def __init__(self, base):
        self.base, self.events = base, []
        self.watcher = (
            ModelSet(str(base), self.events.append)
            if base.is_file()
            else watcher.Watcher(str(base), base.name, self.events.append)
        )
        self.sockets = [ports.listen("127.0.0.1", 0, "") for _ in range(2)]
        self.root, self.target = map(ports.address_of, self.sockets)
        self.url = f"http://{self.root}/v1/models/{base.name}"
        self.channel = grpc.insecure_channel(self.target, [("grpc.enable_http_proxy", 0)])
        self.predictions = prediction_service_pb2_grpc.PredictionServiceStub(self.channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(self.channel)

    def score(self, text="a"):
        status, answer = curl(f"{self.url}:predict", {"instances": [text]})
        assert status == 200, answer
        return answer["predictions"][0]["score"]

    def get(self, path):
        """Returns the status, the headers and the body of a GET request."""
        with contextlib.closing(http.client.HTTPConnection(self.root, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()

    def metric(self, name, **labels):
        """Returns the sum of a metric's series that have these labels."""
        families = text_string_to_metric_families(self.get("/monitoring/prometheus/metrics")[2])
        samples = [own for family in families for own in family.samples if own.name == name]
        return sum(own.value for own in samples if labels.items() <= own.labels.items())

    def states(self):
        found = curl(self.url)[1]["model_version_status"]
        return {int(v["version"]): (v["state"], v["status"]["error_code"]) for v in found}


@contextlib.contextmanager
def running(base, **monitoring):
    server, ready, done = Server(base), threading.Event(), threading.Event()

    async def run():
        monitor = Monitor(server.events.append, **monitoring)
        async with serving(server.watcher, *server.sockets, monitor):
            ready.set()
            await asyncio.to_thread(done.wait)

    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        until(lambda: ready.is_set() or not thread.is_alive())
        assert ready.is_set(), server.events
        yield server
    finally:
        server.channel.close()
        done.set()
        thread.join()
