"""Reads the variables of safetensors, `.npz` and TensorFlow files. Nothing is ever unpickled.

TensorFlow is imported for its own files only.
"""

import collections
import contextlib
import functools
import math
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
import safetensors

from schemas.errors import InputError, Problem, quote
from schemas.sections.base import is_uri
from trainer.checkpoint import locate
from trainer.io import storage

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex", "BOOL": "bool"}


class Variable(NamedTuple):
    """A stored tensor. Its name, shape and dtype are known, and `read()` returns its values."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    read: Callable[[], np.ndarray]
    key: str = ""
    """The key under which a TensorFlow checkpoint stores the variable."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype


class Checkpoint:
    """The variables of a checkpoint, by name.

    Opening a checkpoint reads the names and shapes, and raises `InputError` if a file is truncated.
    """

    def __init__(self, files: Sequence[str]) -> None:
        self.files = list(files)
        self.path = files[0].removesuffix(".index")
        if locate.is_tensorflow(files):
            found = _tensorflow(files)
        else:
            found = [
                variable
                for path in files
                for variable in (_npz if path.endswith(".npz") else _safetensors)(path)
            ]
        self.variables = {variable.name: variable for variable in sorted(found, key=_in_order)}

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> "Checkpoint":
        """Opens a checkpoint from a file, a prefix or a folder; see `locate.weight_files`."""
        return cls(locate.weight_files(source))

    @property
    def lacks_values(self) -> bool:
        """Whether only TensorFlow's index file is present, which has names and shapes only."""
        return self.files == [self.path + ".index"]


def plain_name(key: str) -> str:
    """Turns the key of an object-based checkpoint into a path of attributes."""
    if not key.endswith(_VALUE):
        return key
    escapes = {".S": "/", "..": "."}
    return re.sub(r"\.[S.]", lambda match: escapes[match[0]], key.removesuffix(_VALUE))


def _in_order(variable: Variable) -> str:
    """Returns a sort key that puts layer 10 after layer 9."""
    return re.sub(r"\d+", lambda match: match[0].zfill(9), variable.name)


class _Local:
    """Local paths for files that may be remote. Copies are deleted along with this object."""

    def __init__(self, files: Sequence[str]) -> None:
        self.paths = list(files)
        # TensorFlow treats a path as a glob pattern, so avoid folders with glob characters.
        if is_uri(files[0]) or re.search(r"[*?\[\\]", os.path.dirname(files[0])):
            self._folder = tempfile.TemporaryDirectory()
            self.paths = [os.path.join(self._folder.name, os.path.basename(path)) for path in files]
            for path, local in zip(files, self.paths, strict=True):
                if is_uri(path):
                    storage.copy_file(path, local)
                else:
                    os.symlink(os.path.abspath(path), local)


def _safetensors(path: str) -> Iterator[Variable]:
    errors = (safetensors.SafetensorError, TypeError, AttributeError)

    def read(name: str) -> np.ndarray:
        with _reading(path, errors, name), safetensors.safe_open(local.paths[0], "np") as file:
            return file.get_tensor(name)

    with _reading(path, errors):
        local = _Local([path])
        with safetensors.safe_open(local.paths[0], "np") as file:
            for name in file.keys():  # noqa: SIM118 (not a dict)
                tensor = file.get_slice(name)
                dtype = re.sub("^[A-Z]+", lambda kind: _KINDS[kind[0]], tensor.get_dtype()).lower()
                shape = tuple(tensor.get_shape())
                yield Variable(name, shape, dtype, functools.partial(read, name))


def _npz(path: str) -> Iterator[Variable]:
    errors = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError)
    with _reading(path, errors), storage.open_file(path) as file, zipfile.ZipFile(file) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with _reading(path, errors, name), archive.open(member) as stream:
                values = np.lib.format.read_array(stream, allow_pickle=False)
            yield Variable(name, values.shape, values.dtype.name, values.view)


def _tensorflow(files: Sequence[str]) -> list[Variable]:
    import tensorflow as tf

    errors = (tf.errors.OpError, RuntimeError, ValueError, IndexError, TypeError)
    with _reading(files[0], errors):
        local = _Local(files)
        reader = tf.train.load_checkpoint(local.paths[0].removesuffix(".index"))
        shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    has_index = files[0].endswith(".index")
    data = files[0].removesuffix("index") + "data-*" if has_index else files[0]
    data = files[1] if len(files) == 2 else data

    def read(key: str) -> np.ndarray:
        if has_index and len(local.paths) == 1:
            raise InputError(Problem("is missing. Copy all the checkpoint's files.", data))
        with _reading(data, errors, plain_name(key)):
            return np.asarray(reader.get_tensor(key), dtypes[key].as_numpy_dtype)

    # Skip variant tensors, such as iterator states, which cannot be read as arrays.
    keys = [key for key in shapes if dtypes[key].is_numpy_compatible]
    if len(files) > 1:
        texts = [key for key in keys if dtypes[key] == tf.string]
        needed = sum(math.prod(shapes[key]) * dtypes[key].size for key in keys if key not in texts)
        if (held := sum(map(os.path.getsize, local.paths[1:]))) < needed:
            message = (
                f"is cut short: it has {held:,} bytes, and its index needs {needed:,}. Download "
                "or save the checkpoint again."
            )
            raise InputError(Problem(message, data))
        for key in texts:
            # The index does not record string lengths, so read them to detect truncation.
            read(key)

    names = {key: key for key in keys}
    if names.pop(_OBJECT_GRAPH, None) and len(files) > 1:
        names = _object_names(list(names), read(_OBJECT_GRAPH).item())
    return [
        Variable(name, tuple(shapes[key]), dtypes[key].name, functools.partial(read, key), key)
        for key, name in names.items()
    ]


def _object_names(keys: Sequence[str], graph: bytes) -> dict[str, str]:
    """Returns a name for each key: the variable's name if unique, else its attribute path."""
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

    # Weft's export keeps its variables in a dictionary, `weights`, keyed by their paths.
    if any(re.match(r"weights/[^/]*\.S", key) for key in keys):
        return {key: plain_name(key).removeprefix("weights/") for key in keys}
    nodes = TrackableObjectGraph.FromString(graph).nodes
    full_names = {item.checkpoint_key: item.full_name for node in nodes for item in node.attributes}
    uses = collections.Counter([*full_names.values(), *map(plain_name, keys)])
    return {
        key: full_names[key]
        if "/" in full_names.get(key, "") and uses[full_names[key]] == 1
        else plain_name(key)
        for key in keys
    }


@contextlib.contextmanager
def _reading(
    path: str, errors: tuple[type[Exception], ...], name: str | None = None
) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror or error}.", path)) from None
    except errors as error:
        # Keep only the cause, without TensorFlow's guesses at what led to it.
        reason = str(error).strip().partition("\n")[0].rpartition("): ")[2]
        reason = reason.partition(": perhaps")[0].rstrip(".")
        place = f" at {quote(name)}" if name else ""
        message = f"is damaged{place} ({reason}). Download or save it again."
        raise InputError(Problem(message, path)) from None
