"""Quantised products: no saturation, and no influence of one row on another."""

import numpy as np
import onnxruntime
import pytest

from schemas.artifacts.onnx import WEIGHTS_FILE
from tests.trainer.export.onnx.pairs import TEXTS, randomised, toy_task
from tests.trainer.stand_ins import ask
from trainer.export.onnx import int8, smoothing
from trainer.export.onnx.builder import Graph, Typed, WeightFile
from trainer.export.onnx.writer import write_onnx
from trainer.onnx_engine.model import OnnxModel


def multiplied(folder, rows, kernel, least=None):
    with open(folder / WEIGHTS_FILE, "wb") as file:
        graph = Graph(WeightFile(file))
        result = int8.product(graph, int8.quantised_rows(graph, "rows", least), kernel)
    model = graph.as_model([Typed("rows", "f", [None, len(kernel)])], {"y": Typed(result, "f")})
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"rows": rows})[0]


@pytest.mark.parametrize("size", [64, 387, 1536])
def test_the_largest_products_do_not_saturate(size, tmp_path):
    """On a CPU without VNNI, a kernel with the full range of int8 would be far off here."""
    kernel = np.random.default_rng(0).choice(np.float32([-1, 1, 0.999, 0.3]), (size, 40))
    weights, scales = int8.quantised_kernel(kernel)
    found = multiplied(tmp_path, np.ones((5, size), np.float32), kernel)
    np.testing.assert_allclose(found[0], weights.sum(0) * scales, 1e-5, 1e-5)


def test_weights_keep_more_than_seven_bits():
    kernel = np.random.default_rng(0).normal(size=(384, 200)).astype(np.float32)
    weights, _ = int8.quantised_kernel(kernel)
    assert np.abs(weights[::2].astype(int) + weights[1::2]).max() <= 128
    assert np.median(np.abs(weights).max(0)) > 90


@pytest.mark.parametrize("least", [None, -0.171])
def test_a_row_is_rounded_alike_beside_any_others(least, tmp_path):
    draw = np.random.default_rng(0)
    kernel = draw.normal(size=(64, 16)).astype(np.float32)
    rows = np.maximum(draw.normal(size=(3, 64)), least or -9).astype(np.float32)
    rows = np.concatenate([rows, 1000 * np.abs(rows), 0 * rows])
    together = multiplied(tmp_path, rows, kernel, least)
    np.testing.assert_array_equal(multiplied(tmp_path, rows[:1], kernel, least), together[:1])
    np.testing.assert_allclose(together[:3], rows[:3] @ kernel, atol=0.3)
    assert not together[6:].any()


def test_a_channel_of_huge_activations_costs_little_precision(tmp_path, monkeypatch):
    task = toy_task("regress", pooling="mean")
    network = randomised(task)
    first = network.encoder.blocks[0]
    network.encoder.embeddings.norm.beta.assign(np.eye(32)[0] * 300)
    for layer in (first.query, first.key, first.value):
        layer.kernel.assign(layer.kernel.numpy() * (np.arange(32) > 0)[:, None])
    # The channel leaves the residual stream again, so that the first layer's result counts.
    first.merge.bias.assign(np.eye(32)[0] * -300)
    expected = ask(task, network, text=TEXTS)["score"]

    def error(name):
        write_onnx(task, network, {"int8": str(tmp_path / name)})
        found = OnnxModel("", str(tmp_path / name)).answer({"text": TEXTS})["score"]
        return np.abs(found - expected).mean()

    smoothed = error("smoothed")
    monkeypatch.setattr(smoothing, "_LEAST_GAIN", np.inf)
    assert smoothed < error("plain") / 3
