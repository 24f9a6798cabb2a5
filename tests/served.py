"""Small hand-made SavedModels, and a server over them in a thread of the test's process."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import threading
import time

import grpc
import tensorflow as tf
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from components.serving import ports, watcher
from components.serving.server import serving
from trainer.export.example_signatures import example_signatures, name_methods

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
    def __init__(self, base):
        self.base, self.events = base, []
        self.watcher = watcher.Watcher(str(base), base.name, self.events.append)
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

    def states(self):
        found = curl(self.url)[1]["model_version_status"]
        return {int(v["version"]): (v["state"], v["status"]["error_code"]) for v in found}


@contextlib.contextmanager
def running(base):
    server, ready, done = Server(base), threading.Event(), threading.Event()

    async def run():
        async with serving(server.watcher, *server.sockets):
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
