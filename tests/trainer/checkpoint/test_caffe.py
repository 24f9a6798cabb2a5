"""A converted network, run by OpenCV's Caffe reader, against the same network in TensorFlow."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from schemas.errors import InputError
from tests import toy
from tests.trainer.checkpoint import models
from trainer.checkpoint.caffe import writer
from trainer.checkpoint.reader import Checkpoint

PROTOTXT = """
name: "toy"
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [2, 3, 9, 12] } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "a" param { lr_mult: 1 }
  convolution_param { num_output: 4 kernel_h: 3 kernel_w: 2 weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "a" top: "a" batch_norm_param { eps: 0.001 } }
layer { name: "scale" type: "Scale" bottom: "a" top: "a" scale_param { bias_term: true } }
layer { name: "leak" type: "PReLU" bottom: "a" top: "a" }
layer { name: "pool" type: "Pooling" bottom: "a" top: "b"
  pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
layer { name: "each" type: "Convolution" bottom: "b" top: "c"
  convolution_param { num_output: 8 group: 4 kernel_size: 3 pad: 1 bias_term: false } }
layer { name: "both" type: "Concat" bottom: "b" bottom: "c" top: "d" }
layer { name: "flat" type: "Flatten" bottom: "d" top: "e" }
layer { name: "fc1" type: "InnerProduct" bottom: "e" top: "f"
  inner_product_param { num_output: 5 } }
layer { name: "relu" type: "ReLU" bottom: "f" top: "f" }
layer { name: "out" type: "InnerProduct" bottom: "f" top: "g"
  inner_product_param { num_output: 5 } }
"""
OLDER_NAMES = {
    "conv/kernel": "net/conv/weights",
    "conv/bias": "net/conv/biases",
    "norm/gamma": "net/conv/bn_gamma",
    "norm/beta": "net/conv/bn_beta",
    "norm/moving_mean": "net/conv/moving_mean",
    "norm/moving_variance": "net/conv/moving_variance",
    "leak/alpha": "net/conv/prelu/alpha",
    "each/kernel": "net/each/depthwise_weights",
    "fc1/kernel": "net/fc1/weights",
    "fc1/bias": "net/fc1/biases",
    "fc2/kernel": "net/fc2/weights",
    "fc2/bias": "net/fc2/biases",
}


@pytest.fixture(scope="module")
def network():
    images = keras.Input((9, 12, 3))
    rows = keras.layers.Conv2D(4, (3, 2), name="conv")(images)
    rows = keras.layers.BatchNormalization(name="norm")(rows)
    rows = keras.layers.PReLU(shared_axes=[1, 2], name="leak")(rows)
    rows = keras.layers.MaxPool2D(2, padding="same")(rows)
    each = keras.layers.DepthwiseConv2D(
        3, padding="same", depth_multiplier=2, use_bias=False, name="each"
    )
    rows = keras.layers.Flatten()(keras.layers.Concatenate()([rows, each(rows)]))
    rows = keras.layers.Dense(5, "relu", name="fc1")(rows)
    model = keras.Model(images, keras.layers.Dense(5, name="fc2")(rows))
    draw = np.random.default_rng(0)
    for variable in model.weights:
        values = draw.normal(0, 0.5, variable.shape)
        variable.assign(np.abs(values) + 0.1 if "variance" in variable.path else values)
    return model


def older_checkpoint(network, folder):
    arrays = {OLDER_NAMES[variable.path]: variable.numpy() for variable in network.weights}
    arrays["net/conv/prelu/alpha"] = arrays["net/conv/prelu/alpha"].ravel()
    arrays["net/fc2/weights"] = arrays["net/fc2/weights"][None, None]
    return Checkpoint(models.save_by_name(folder / "model.ckpt", arrays))


def convert(checkpoint, folder, prototxt=PROTOTXT, names="out: fc2"):
    (folder / "net.prototxt").write_text(prototxt)
    (folder / "names.yaml").write_text(names)
    paths = [str(folder / name) for name in ("net.caffemodel", "net.prototxt", "names.yaml")]
    return writer.write(checkpoint, *paths)


@pytest.mark.parametrize("style", ["object-based", "older names"])
def test_opencv_gives_the_same_forward_pass(network, tmp_path, style):
    if style == "older names":
        convert(older_checkpoint(network, tmp_path), tmp_path)
    else:
        tf.train.Checkpoint(model=network).write(str(tmp_path / "ckpt"))
        convert(Checkpoint.open(tmp_path), tmp_path)
    images = np.random.default_rng(1).normal(size=(2, 9, 12, 3)).astype(np.float32)
    np.save(tmp_path / "input.npy", images.transpose(0, 3, 1, 2))
    expected = network(images).numpy()
    assert np.abs(expected[0] - expected[1]).min() > 0.01
    np.testing.assert_allclose(toy.peer("caffe_forward.py", tmp_path), expected, 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kernel_w: 2", "kernel_w: 3", r"net/conv/weights to have shape \[3, 3, 3, 4\]"),
        ("9, 12]", "9, 14]", r'"fc1": .*net/fc1/weights to have shape \[336, 5\]'),
        ("kernel_h: 3", "kernel_h: 3 bias_term: false", "no place for net/conv/biases"),
        ("bias_term: true", "", "no place for net/conv/bn_beta"),
        ('"fc1"', '"ip1"', 'no such layer named "ip1".*net/fc1.*--names'),
        ('"out"', '"output"', r'names\.yaml: the prototxt has no layer "out"'),
        ('"Flatten"', '"Reshape"', '"fc1": the shape of its input is unknown'),
        ('"ReLU"', '"LSTM"', "fills only layers"),
        ("num_output: 8", "num_output: eight", r"prototxt:12: is not a network"),
        ("layer {", "layers {", "upgrade_net_proto_text"),
    ],
)
def test_a_prototxt_that_does_not_fit_is_refused(network, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        convert(older_checkpoint(network, tmp_path), tmp_path, PROTOTXT.replace(old, new))


def test_layers_left_out_and_a_default_epsilon_are_pointed_out(network, tmp_path):
    shorter = PROTOTXT.replace("eps: 0.001", "").partition('layer { name: "relu"')[0]
    _, unused, epsilon = convert(older_checkpoint(network, tmp_path), tmp_path, shorter, "{}")
    assert unused.endswith("left out: net/fc2.")
    assert epsilon.endswith("batch_norm_param of norm.")
