"""Finding, reading, grouping and comparing checkpoints of any network."""

import os
import pickle

import keras
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem

from schemas.errors import InputError
from tests.trainer.checkpoint import models
from trainer.checkpoint import destination, layers, lookup, npz
from trainer.checkpoint.reader import Checkpoint
from trainer.encoders.difference import compare

ARRAYS = {
    "fc/weights": np.arange(6, dtype=np.float32).reshape(2, 3),
    "fc/biases": np.ones(3, np.float16),
    "step": np.array(4, np.int64),
}
FORMS = ["model.ckpt", "model.safetensors", "model.npz"]


class Bucket(LocalFileSystem):
    """The local disk under a scheme that only Beam knows."""

    @classmethod
    def scheme(cls):
        return "bucket"

    def exists(self, path):
        return os.path.isfile(path.removeprefix("bucket://"))

    def _path_open(self, path, *arguments):
        return super()._path_open(path.removeprefix("bucket://"), *arguments)

    def create(self, path, *arguments, **options):
        return super().create(path.removeprefix("bucket://"), *arguments, **options)

    def _list(self, prefix):
        for folder, _, names in os.walk(prefix.removeprefix("bucket://")):
            yield from (FileMetadata(f"bucket://{folder}/{name}", 1) for name in names)

    def _url_dirname(self, url):
        return os.path.dirname(url)


def save(path, arrays=ARRAYS):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".safetensors":
        safetensors.numpy.save_file(arrays, path)
    elif path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        models.save_by_name(path, arrays)
    return path


def values(source):
    return {name: variable.read() for name, variable in Checkpoint.open(source).variables.items()}


@pytest.mark.parametrize("name", FORMS)
def test_a_path_its_folder_and_a_uri_read_alike(tmp_path, name):
    path = save(tmp_path / name)
    for source in (path, tmp_path, f"{tmp_path}/", f"bucket://{path}", f"bucket://{tmp_path}"):
        np.testing.assert_equal(values(source), ARRAYS)
    dtypes = [variable.dtype for variable in Checkpoint.open(path).variables.values()]
    assert dtypes == ["float16", "float32", "int64"]


def test_the_single_file_that_tensorflow_first_wrote_is_read(tmp_path):
    kernel = ARRAYS["fc/weights"]
    tf.raw_ops.Save(filename=str(tmp_path / "vgg.ckpt"), tensor_names=["w"], data=[kernel])
    np.testing.assert_equal(values(tmp_path), {"w": kernel})


def test_brackets_in_a_folders_name_are_not_a_glob(tmp_path):
    save(tmp_path / "plain/model.ckpt")
    np.testing.assert_equal(values((tmp_path / "plain").rename(tmp_path / "run [1]")), ARRAYS)


def test_a_folder_resolves_to_its_latest_checkpoint(tmp_path):
    for step in (9, 10):
        save(tmp_path / f"model.ckpt-{step}", {"step": step})
    assert values(tmp_path) == {"step": 10}
    save(tmp_path / "best.ckpt")
    with pytest.raises(InputError, match=r"several checkpoints: best\.ckpt, model"):
        values(tmp_path)
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "/elsewhere/model.ckpt-9"\n')
    assert values(tmp_path) == {"step": 9}
    with pytest.raises(InputError, match=r'Did you mean "best\.ckpt"'):
        values(tmp_path / "bets.ckpt")


@pytest.mark.parametrize("name", ["model.ckpt.index", "model.ckpt.data-00000-of-00001", *FORMS[1:]])
def test_a_file_that_lacks_its_last_byte_is_refused_on_opening(tmp_path, name):
    source = save(tmp_path / ".".join(name.split(".")[:2]))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-1])
    with pytest.raises(InputError, match=f"{name}: is (damaged|cut short)"):
        Checkpoint.open(source)


def test_a_flipped_bit_is_refused_by_variable(tmp_path):
    save(tmp_path / "model.ckpt")
    data = tmp_path / "model.ckpt.data-00000-of-00001"
    data.write_bytes(b"\1" + data.read_bytes()[1:])
    with pytest.raises(InputError, match='00001: is damaged at "fc/weights"'):
        values(tmp_path)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["model.pt", "lightning.ckpt", "pickled.npz", "objects.npz"])
def test_nothing_is_unpickled(tmp_path, name):
    trap = Trap(tmp_path / "sprung")
    (tmp_path / name).write_bytes(pickle.dumps(trap))
    np.savez(tmp_path / "objects.npz", weights=np.array([trap]))
    with pytest.raises(InputError, match=name):
        values(tmp_path / name)
    assert not os.path.exists(trap.path)


def test_an_object_based_checkpoint_uses_its_variables_names(tmp_path):
    dense = keras.layers.Dense(3, name="fc")
    dense.build((1, 2))
    tf.train.Checkpoint(dense=dense, count=tf.Variable(5)).write(str(tmp_path / "ckpt"))
    checkpoint = Checkpoint.open(tmp_path)
    assert list(checkpoint.variables) == ["count", "fc/bias", "fc/kernel"]
    for name in ("fc/kernel:0", "kernel", "dense/_kernel/.ATTRIBUTES/VARIABLE_VALUE"):
        np.testing.assert_array_equal(lookup.one(checkpoint, name).read(), dense.kernel.numpy())
    with pytest.raises(
        InputError, match=r'Did you mean "fc/kernel"\? It has 3 variables:\n  count'
    ):
        lookup.one(checkpoint, "fc/kernal")
    with pytest.raises(InputError, match="matching 2 variables"):
        lookup.one(checkpoint, "fc")


def test_an_embedding_table_is_found_by_name_or_shape(tmp_path):
    shapes = {"word_emb": (5, 2), "word_emb/adam_m": (5, 2), "pos_emb": (9, 2), "w": (20, 2)}
    arrays = {name: np.ones(shape) for name, shape in shapes.items()}
    checkpoint = Checkpoint.open(save(tmp_path / "a.npz", arrays))
    tables = lookup.select(checkpoint, embeddings=True)
    assert [table.name for table in tables] == ["pos_emb", "word_emb"]
    assert lookup.one(checkpoint, embeddings=True).name == "word_emb"
    assert lookup.one(checkpoint, shape=(5, 2)).name == "word_emb"


def test_layers_are_grouped_under_new_old_and_pytorch_names(tmp_path):
    vectors = "a/biases a/bn_gamma a/bn_beta a/moving_mean a/moving_variance a/alpha a/biases/Adam"
    arrays = {name: np.ones(2) for name in [*vectors.split(), "b/bias", "c.weight", "c.bias"]}
    arrays |= {"a/weights": np.ones((1, 1, 1, 2)), "b/kernel": np.ones((2, 2)), "step": np.array(1)}
    found = layers.group(Checkpoint.open(save(tmp_path / "a.npz", arrays)))
    assert {name: (layer.kind, " ".join(layer.parts)) for name, layer in found.items()} == {
        "a": ("convolution + batch norm + PReLU", "kernel bias scale offset mean variance slope"),
        "b": ("dense", "kernel bias"),
        "c": ("norm", "scale offset"),
    }


def test_a_difference_is_measured_and_nan_hides_none(tmp_path):
    def checkpoint(name, **arrays):
        return Checkpoint.open(save(tmp_path / name, arrays))

    first = checkpoint("a.npz", a=[3.0, 4], b=[np.nan, 1], c=[1.0], d=[1], e=[1])
    second = checkpoint("b.npz", a=[3.0, 4.5], b=[np.nan, 1], c=[np.nan], d=[[1]], f=[1])
    assert vars(compare(first, second)) == {
        "equal": ["b"],
        "changed": [("a", 0.5, 0.1), ("c", np.inf, np.inf)],
        "reshaped": [("d", (1,), (1, 1))],
        "only_first": ["e"],
        "only_second": ["f"],
    }
    assert compare(first, second, tolerance=0.5).equal == ["a", "b"]


def test_an_npz_holds_everything_without_pickles(tmp_path):
    arrays = ARRAYS | {"file": np.ones(2, ml_dtypes.bfloat16), "words": [b"a", b"bc"]}
    npz.write(Checkpoint.open(save(tmp_path / "model.ckpt", arrays)), str(tmp_path / "out.npz"))
    expected = ARRAYS | {"file": np.ones(2), "words": np.array([b"a", b"bc"])}
    np.testing.assert_equal(dict(np.load(tmp_path / "out.npz", allow_pickle=False)), expected)


@pytest.mark.parametrize("scheme", ["", "bucket://"])
def test_a_target_is_complete_or_absent_and_overwrites_nothing(tmp_path, scheme):
    def write(text, fails=False):
        with destination.staged(f"{scheme}{tmp_path}/new/model") as path:
            os.mkdir(path)
            with open(os.path.join(path, "file"), "w") as file:
                file.write(text)
            if fails:
                raise KeyError

    with pytest.raises(KeyError):
        write("half", fails=True)
    assert os.listdir(tmp_path) == []
    write("first")
    with pytest.raises(InputError, match="exists already"):
        write("second")
    assert (tmp_path / "new/model/file").read_text() == "first"
