"""The server on an engine other than TensorFlow, and the conversions that it does without it."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from components.serving import engines, tensors
from components.serving.warmup import WARMUP_FILE, read_warmup, warmup_requests
from tests import toy

PROGRAM = """
import asyncio, json, sys
import aiohttp, numpy as np
from components.serving import engines, loaders, ports
from components.serving.server import serving
from components.serving.watcher import Watcher

class Lengths:
    def __init__(self, folder):
        text, length = engines.TensorSpec(object), engines.TensorSpec(np.int64)
        self.signatures = {"serving_default": engines.signature({"text": text}, {"n": length})}

    def run(self, name, feeds):
        return {"n": np.array([len(text) for text in feeds["text"]])}

async def main():
    loaders.LOADERS["lengths"] = lambda: Lengths
    sockets = [ports.listen("127.0.0.1", 0, "") for _ in range(2)]
    url = f"http://{ports.address_of(sockets[0])}/v1/models/toy:predict"
    async with serving(Watcher(sys.argv[1], "toy", print, "lengths"), *sockets):
        async with aiohttp.request("POST", url, json={"instances": ["a", "bcd"]}) as response:
            print(json.dumps([await response.json(), "tensorflow" in sys.modules]))

asyncio.run(main())
"""


def test_another_engine_is_served_without_tensorflow(tmp_path):
    (tmp_path / "1" / WARMUP_FILE).parent.mkdir(parents=True)
    (tmp_path / "1/saved_model.pb").touch()
    inputs = {name: {"text": ["a"]} for name in ("serving_default", "explain")}
    (tmp_path / "1" / WARMUP_FILE).write_bytes(warmup_requests("toy", inputs))
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, tmp_path], cwd=toy.ROOT)
    assert json.loads(printed) == [{"predictions": [1, 3]}, False]


@pytest.mark.parametrize(
    "dtype", ["bool", "float16", "float32", "float64", "int8", "int32", "int64", "uint8", "object"]
)
def test_tensors_convert_as_tensorflow_converts_them(dtype):
    values = np.array(
        [[b"a", b""], [b"\0", b"d"]] if dtype == "object" else [[1, 0], [3, 7]], dtype
    )
    signature = engines.signature({"x": engines.TensorSpec(dtype, (None, 2))}, {})
    repeated = tf.make_tensor_proto(values[0, :1], shape=[3, 2])
    for proto in (tf.make_tensor_proto(values), repeated, tf.make_tensor_proto(values[:0])):
        ours = tensors.from_protos({"x": proto}, signature)["x"]
        np.testing.assert_array_equal(ours, tf.make_ndarray(proto), strict=True)
    np.testing.assert_array_equal(tf.make_ndarray(tensors.to_proto(values)), values, strict=True)


def test_any_damage_to_the_warm_up_file_is_noticed(tmp_path):
    content = warmup_requests("toy", {"serving_default": {"text": ["a"]}})
    path = tmp_path / WARMUP_FILE
    path.parent.mkdir()
    path.write_bytes(content)
    assert [method for method, _ in read_warmup(str(tmp_path))] == ["predict"] * 2
    for place in range(1, len(content) // 2):
        for damaged in (content[:place], content[:place] + b"\xfe" + content[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="is corrupt"):
                read_warmup(str(tmp_path))
