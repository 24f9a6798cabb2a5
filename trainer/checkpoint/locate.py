"""Resolves a folder, a checkpoint prefix or a file name to the files of one checkpoint."""

import contextlib
import json
import os
import re
from collections.abc import Sequence

from schemas.errors import InputError, Problem, listing, quote, suggestion
from schemas.sections.base import is_uri
from trainer.io import storage

SAFETENSORS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
_GRAPH = "saved_model.pb"
_PICKLES = (".bin", ".pt", ".pth", ".pkl", ".pickle")
_NO_PICKLES = (
    "Pickled weights are never read, because they can run code. Save them as safetensors, as "
    "`transformers` does."
)


def weight_files(source: str | os.PathLike[str]) -> list[str]:
    """Returns the paths of the files that hold a checkpoint's weights.

    Args:
        source: A file, a checkpoint prefix or a folder. A folder means its latest checkpoint.

    Returns:
        The paths. For a TensorFlow checkpoint, the index file comes before the data files.

    Raises:
        InputError: If `source` is unreadable, or does not identify exactly one checkpoint.
    """
    path = os.fspath(source)
    try:
        return _weight_files(path.rstrip("/") or path)
    except (OSError, ValueError) as error:
        raise InputError(Problem(f"cannot be read: {error}", path)) from None


def is_tensorflow(files: Sequence[str]) -> bool:
    # TensorFlow's older checkpoint format is a single `.ckpt` file without an index.
    return re.search(r"\.(index|ckpt(-\d+)?)$", files[0]) is not None


def home(files: Sequence[str]) -> str:
    """Returns the folder that holds the model's other files, such as its configuration."""
    folder = os.path.dirname(files[0])
    above = os.path.dirname(folder)
    is_saved_model = os.path.basename(folder) == "variables" and _has(above, _GRAPH)
    return above if is_saved_model else folder


def download(name: str, patterns: list[str]) -> str:
    """Downloads the files of a hub model that match `patterns`, and returns their folder.

    `name` may end in `@` and a branch, tag or commit. The folder is named after the commit.
    """
    from huggingface_hub import file_exists, hf_hub_download, snapshot_download
    from huggingface_hub.errors import RevisionNotFoundError
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    repository, _, revision = name.partition("@")
    # The commit is the one that serves config.json, as in `transformers`. A mirror's index of
    # models can name a later one, whose files it does not have.
    with contextlib.suppress(Exception):  # The call below reports it, or uses the cache.
        # Asking first spares the download's retries, which take half a minute without a network.
        if file_exists(repository, "config.json", revision=revision or None):
            config = hf_hub_download(repository, "config.json", revision=revision or None)
            revision = os.path.basename(os.path.dirname(config))
    try:
        return str(
            snapshot_download(repository, revision=revision or None, allow_patterns=patterns)
        )
    except RevisionNotFoundError as error:
        message = (
            f"{quote(repository)} has no revision {quote(revision)} on the Hugging Face hub. After "
            "the @, write a branch, a tag or a commit."
        )
        raise InputError(Problem(message)) from error
    except (OSError, ValueError) as error:
        message = (
            f"{quote(name)} is no folder or checkpoint here, and the Hugging Face hub did not give "
            f"it ({str(error).strip().splitlines()[0]}). Check the name and the connection, or "
            "download the model and name its folder."
        )
        raise InputError(Problem(message)) from error


def _weight_files(path: str) -> list[str]:
    prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", path)
    if storage.exists(prefix + ".index"):
        return _bundle(prefix)
    if not (storage.exists(path) if is_uri(path) else os.path.isfile(path)):
        return _in_folder(path)
    if prefix != path:
        raise InputError(Problem("is missing. Copy all the checkpoint's files.", prefix + ".index"))
    if path.endswith(_PICKLES):
        raise InputError(Problem(_NO_PICKLES, path))
    if os.path.basename(path) in (_GRAPH, SHARD_INDEX, "checkpoint"):
        return _in_folder(os.path.dirname(path))
    if not path.endswith((".safetensors", ".npz")) and not is_tensorflow([path]):
        message = "is no checkpoint. Name a folder, a prefix, or a .safetensors or .npz file."
        raise InputError(Problem(message, path))
    return [path]


def _in_folder(folder: str) -> list[str]:
    names = _names(folder)
    if SHARD_INDEX in names:
        return _shards(folder)
    if SAFETENSORS in names:
        return [os.path.join(folder, SAFETENSORS)]
    if _GRAPH in names:
        return _weight_files(os.path.join(folder, "variables"))
    if prefixes := [name.removesuffix(".index") for name in names if name.endswith(".index")]:
        return _bundle(os.path.join(folder, _latest(folder, prefixes)))
    graphs = storage.match(os.path.join(folder, "*", _GRAPH))
    children = (os.path.basename(os.path.dirname(path)) for path in graphs)
    if versions := [name for name in children if name.isascii() and name.isdecimal()]:
        return _in_folder(os.path.join(folder, max(versions, key=int)))
    single = [name for name in names if name.endswith((".safetensors", ".npz", ".ckpt"))]
    if len(single) > 1:
        raise _ambiguity_error(folder, single)
    if single:
        return [os.path.join(folder, single[0])]
    raise InputError(Problem(_not_found_message(folder, names), folder))


def _bundle(prefix: str) -> list[str]:
    shards = storage.match(prefix + ".data-*-of-*")
    return [prefix + ".index", *(path for path in shards if re.search(r"-of-\d+$", path))]


def _shards(folder: str) -> list[str]:
    index = os.path.join(folder, SHARD_INDEX)
    try:
        names = sorted(set(json.loads(storage.read_bytes(index))["weight_map"].values()))
    except (ValueError, KeyError, TypeError, AttributeError):
        names = []
    if not names:
        raise InputError(Problem("is damaged. Download or save the model again.", index))
    for name in names:
        if not _has(folder, name):
            raise InputError(Problem(f"has no {name}. Download or save the model again.", folder))
    return [os.path.join(folder, name) for name in names]


def _latest(folder: str, prefixes: Sequence[str]) -> str:
    if _has(folder, "checkpoint"):
        state = storage.read_bytes(os.path.join(folder, "checkpoint")).decode(errors="replace")
        # Only the file name is used, because the recorded folder is often on another machine.
        named = re.search(r'^model_checkpoint_path: "(?:.*[/\\])?(.*)"', state, re.MULTILINE)
        if named and named[1] in prefixes:
            return named[1]
    if len({prefix.rstrip("0123456789") for prefix in prefixes}) > 1:
        raise _ambiguity_error(folder, prefixes)
    return max(prefixes, key=lambda prefix: (len(prefix), prefix))


def _not_found_message(folder: str, names: Sequence[str]) -> str:
    if any(name.endswith(_PICKLES) for name in names):
        return f"has no {SAFETENSORS}. {_NO_PICKLES}"
    if names or os.path.isdir(folder):
        held = listing(names if is_uri(folder) else sorted(os.listdir(folder))) or "nothing"
        return f"holds no checkpoint, neither safetensors nor an .index file. It has: {held}."
    above, name = os.path.split(folder)
    beside = sorted(os.listdir(above)) if os.path.isdir(above) else []
    beside = [other.removesuffix(".index") for other in beside]
    return f"is no file, folder or checkpoint prefix.{suggestion(name, beside)}"


def _ambiguity_error(folder: str, names: Sequence[str]) -> InputError:
    return InputError(Problem(f"holds several checkpoints: {listing(names)}. Name one.", folder))


def _names(folder: str) -> list[str]:
    return [os.path.basename(path) for path in storage.match(os.path.join(folder, "*"))]


def _has(folder: str, name: str) -> bool:
    return storage.exists(os.path.join(folder, name))
