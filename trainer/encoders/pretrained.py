"""Resolves `model.encoder` into a configuration, a vocabulary and weight files."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from schemas.artifacts.formats import VERSIONS, check_version
from schemas.errors import InputError, Problem, counted
from schemas.sections.base import is_uri
from schemas.sections.model import EncoderSize, is_hub_name
from trainer.checkpoint import locate
from trainer.checkpoint import subset as subsets
from trainer.checkpoint.descriptions import (
    TOKENIZER_FILES,
    read_json,
    read_lines,
    read_vocabulary,
    reading,
)
from trainer.encoders import weights
from trainer.encoders.families import plain_config, read_config
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.label_scaling import with_head_scale
from trainer.encoders.sentence_modules import DENSE_FILES, MODULES, REMEDY, SentenceModules
from trainer.encoders.suggestions import similar_model
from trainer.encoders.usage import SENTENCE_TRANSFORMERS_FILES, USAGE_FILE, Usage, read_usage
from trainer.io import storage
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS, Vocabulary

KEY = weights.KEY
_DESCRIPTION = "encoder.json"
_VALUES_A_WRITE = 1 << 22
_CONFIGS = ["config.json", "bert_config.json"]
_SMALL_FILES = [*_CONFIGS, *TOKENIZER_FILES, *SENTENCE_TRANSFORMERS_FILES, USAGE_FILE]
_WEIGHT_FILES = [locate.SAFETENSORS, locate.SHARD_INDEX, "model-*.safetensors", DENSE_FILES]


@dataclass(frozen=True)
class Pretrained:
    """An encoder's configuration, vocabulary and weight files, before any network is built."""

    config: EncoderConfig
    vocabulary: Vocabulary
    weight_files: list[str]
    """The files to pass to `weights.read_weights`; empty for a randomly initialised encoder.

    Pass the list itself, not a copy: it may be a `SubsetFiles`, which records what to leave out.
    """
    usage: Usage = field(default_factory=Usage)
    commit: str | None = field(default=None, compare=False)
    """The hub commit that it came from. A commit that changes none of its files reruns no step."""

    def lacking(self, pieces: Sequence[str]) -> list[Problem]:
        """Returns a problem for each of `pieces` that is missing from the vocabulary."""
        message = "its vocabulary has no {}, which this task needs. Add it, or choose another."
        missing = self.vocabulary.lacking(pieces)
        return [Problem(message.format(piece), key=KEY) for piece in missing]

    def described(self) -> dict[str, Any]:
        """Returns everything except the weights, as JSON values."""
        return {
            "format_version": VERSIONS["checkpoint"],
            "config": self.config.settings(),
            "vocabulary": self.vocabulary.model_dump(),
            "usage": self.usage.model_dump(),
        }

    def save(self, folder: str) -> None:
        """Saves a self-contained copy with Weft's variable names, for `load` to read."""
        if self.weight_files:
            arrays = weights.read_weights(self.weight_files)
            if state := weights.read_optimizer_state(self.weight_files):
                arrays |= state.as_variables()
            write_safetensors(os.path.join(folder, locate.SAFETENSORS), arrays)
        names = [locate.SAFETENSORS] if self.weight_files else []
        described = self.described() | {"weight_files": names}
        described |= {"commit": self.commit} if self.commit else {}
        storage.write_text(os.path.join(folder, _DESCRIPTION), json.dumps(described))

    @classmethod
    def load(cls, folder: str) -> "Pretrained":
        path = os.path.join(folder, _DESCRIPTION)
        with reading(path):
            described = read_json(path)
            check_version("checkpoint", described.get("format_version", 1))
            return cls(
                read_config(described["config"]),
                Vocabulary(**described["vocabulary"]),
                [os.path.join(folder, name) for name in described["weight_files"]],
                Usage(**described["usage"]),
                described.get("commit"),
            )


def find(
    choice: str | EncoderSize,
    *,
    subset: str | None = None,
    layers: int | list[int] | None = None,
    fetch_weights: bool = True,
) -> Pretrained:
    """Resolves `model.encoder`, downloading it from the Hugging Face hub if necessary.

    Args:
        choice: A hub name, the path of a checkpoint, or the size of a new encoder.
        subset: The path of a file that lists the word pieces to keep.
        layers: The number of layers to keep, or their indices.
        fetch_weights: If false, a hub model's weights are not downloaded and TensorFlow is not
            imported.

    Raises:
        InputError: If the encoder cannot be found or read, or `subset` or `layers` does not fit it.
    """
    if subset and isinstance(choice, EncoderSize) and isinstance(choice.vocabulary, int):
        message = "a vocabulary that is yet to be learned has no subset. Remove this key."
        raise InputError(Problem(message, key=subsets.KEY))
    with weights.encoder_errors():
        if isinstance(choice, EncoderSize):
            encoder = _new_encoder(choice)
        else:
            encoder = _stored_encoder(choice, fetch_weights)
            _check(encoder, choice, fetch_weights)
    if subset:
        encoder = _with_subset(encoder, subsets.read_rows(subset, encoder.vocabulary))
    return _pruned(encoder, layers) if layers else encoder


def download(name: str, *, fetch_weights: bool = True) -> str:
    """Downloads a hub model unless it is cached, and returns its local folder."""
    return locate.download(name, _SMALL_FILES + (_WEIGHT_FILES if fetch_weights else []))


def stored_commit(folder: str) -> str | None:
    """Returns the hub commit of the encoder that `Pretrained.save` wrote to `folder`, if any."""
    path = os.path.join(folder, _DESCRIPTION)
    return read_json(path).get("commit") if storage.exists(path) else None


def write_safetensors(path: str, arrays: dict[str, np.ndarray]) -> None:
    """Writes one array at a time. The library's own writer would hold two more copies of all."""
    # The widest types come first, which keeps every array aligned.
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    start = 0
    for name, values in ordered:
        kind, end = f"{values.dtype.kind.upper()}{8 * values.itemsize}", start + values.nbytes
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with storage.create_file(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, values in ordered:
            flat = np.ascontiguousarray(values).reshape(-1)
            for first in range(0, len(flat), _VALUES_A_WRITE):
                file.write(flat[first : first + _VALUES_A_WRITE].tobytes())


def _stored_encoder(source: str, fetch_weights: bool) -> Pretrained:
    folder = download(source, fetch_weights=fetch_weights) if is_hub_name(source) else source
    commit = os.path.basename(folder) if is_hub_name(source) else None
    modules = SentenceModules(folder, _read_any_json)
    files = locate.weight_files(folder) if fetch_weights or not is_hub_name(source) else []
    if files and locate.home(files) != folder:
        folder = locate.home(files)
        modules = SentenceModules(folder, _read_any_json)
    for place in (os.path.join(folder, "assets.extra"), folder):
        if storage.exists(os.path.join(place, _DESCRIPTION)):
            encoder = Pretrained.load(place)
            usage = with_head_scale(encoder.usage, folder) if fetch_weights else encoder.usage
            return replace(encoder, weight_files=files, usage=usage, commit=commit)

    names = _CONFIGS[::-1] if files and locate.is_tensorflow(files) else _CONFIGS
    path = next(filter(storage.exists, (os.path.join(folder, name) for name in names)), None)
    if path is None:
        message = f"has no {names[0]}. Put it and the model's vocab.txt beside the weights."
        if storage.exists(os.path.join(folder, "saved_model.pb")):
            message = (
                f"has no assets.extra/{_DESCRIPTION}, so it is not an encoder that Weft exported."
            )
        raise InputError(Problem(message, source if is_hub_name(source) else folder))
    settings = read_json(path)
    similar = similar_model(settings, embeds=storage.exists(os.path.join(folder, MODULES)))
    with reading(path, f"A similar model that Weft reads is {similar}."):
        config = read_config(settings)
    with reading(os.path.join(folder, MODULES), REMEDY):
        usage = read_usage(folder, _read_any_json)
    with reading(path):
        usage = usage.with_classes(list(map(str, settings.get("architectures") or ())))
    vocabulary = read_vocabulary(folder)
    if modules.lower_cases:
        vocabulary = vocabulary.lower_cased()
    files, usage = _with_dense_modules(files, usage, modules.dense_files)
    return Pretrained(config, vocabulary, files, usage, commit)


def _with_dense_modules(
    files: list[str], usage: Usage, dense: list[str]
) -> tuple[list[str], Usage]:
    """Adds the files of the dense layers that follow the pooling."""
    layers = [f"projections/{index}" for index in range(len(usage.projections))]
    # `weft checkpoint convert` writes a head on another pooling than the pooler's as such a layer.
    layers = layers if usage.similarity else ["head"] * (len(dense) == 1)
    if not (files and layers):
        return files, usage
    if not all(map(storage.exists, dense)):
        lacking = f"{usage.pooling} + Dense without {locate.SAFETENSORS}"
        return files, usage.with_pooling(lacking)
    modules = dict(zip(dense, layers, strict=True))
    return weights.SubsetFiles([*files, *dense], None, modules=modules), usage


def _read_any_json(path: str) -> Any:
    with reading(path):
        return json.loads(storage.read_bytes(path))


def _check(encoder: Pretrained, source: str, thoroughly: bool) -> None:
    pieces, rows = len(encoder.vocabulary.pieces), encoder.config.vocab_size
    if pieces > rows:
        message = (
            f"has {pieces:,} word pieces but {rows:,} embeddings. Save the model and its tokenizer "
            "together."
        )
        raise InputError(Problem(message, source))
    if not (files := encoder.weight_files):
        return
    if files[-1].endswith(".index"):
        data = files[0].removesuffix("index") + "data-*"
        raise InputError(Problem("is missing. Copy all the checkpoint's files.", data))
    if thoroughly or not (locate.is_tensorflow(files) or is_uri(files[0])):
        weights.check_shapes(files, encoder.config)


def _new_encoder(size: EncoderSize) -> Pretrained:
    if isinstance(size.vocabulary, int):
        # The VocabularyGen step learns the other pieces.
        vocabulary = Vocabulary(pieces=list(SPECIAL_TOKENS))
    elif size.vocabulary.endswith(".txt"):
        with reading(size.vocabulary):
            vocabulary = Vocabulary(pieces=read_lines(size.vocabulary))
    else:
        vocabulary = _vocabulary_of(size.vocabulary)
    if size.lowercase is not None:
        vocabulary = vocabulary.with_casing(size.lowercase)
    inner = size.intermediate or 4 * size.hidden
    config = plain_config(size.hidden, size.layers, size.heads, inner, len(vocabulary.pieces))
    return Pretrained(config, vocabulary, [])


def _vocabulary_of(source: str) -> Vocabulary:
    """Reads the vocabulary at `source`, which needs only tokenizer files and no model."""
    folder = download(source, fetch_weights=False) if is_hub_name(source) else source
    if any(storage.exists(os.path.join(folder, name)) for name in TOKENIZER_FILES):
        return read_vocabulary(folder)
    return _stored_encoder(source, fetch_weights=False).vocabulary


def _with_subset(encoder: Pretrained, rows: list[int]) -> Pretrained:
    padding = encoder.config.structure.padding_position
    if padding is not None and rows[padding : padding + 1] != [padding]:
        message = (
            f"{encoder.config.title} numbers its positions from the id of "
            f"{encoder.vocabulary.pieces[padding]}. Put that piece on line {padding + 1}."
        )
        raise InputError(Problem(message, key=subsets.KEY))
    return replace(
        encoder,
        config=encoder.config.model_copy(update={"vocab_size": len(rows)}),
        vocabulary=encoder.vocabulary.subset(rows),
        weight_files=weights.SubsetFiles(encoder.weight_files, rows),
    )


def _pruned(encoder: Pretrained, layers: int | list[int]) -> Pretrained:
    """Keeps the listed layers, or that many evenly spaced ones from the first to the last."""
    count, files = encoder.config.num_hidden_layers, encoder.weight_files
    if (layers if isinstance(layers, int) else max(layers) + 1) > count:
        message = f"the encoder has only {counted(count, 'layer')}, numbered from 0. Keep fewer."
        raise InputError(Problem(message, key=("model", "layers")))
    if isinstance(layers, int):
        layers = np.linspace(0, count - 1, layers).round().astype(int).tolist()
    try:
        config = encoder.config.with_layers(layers)
    except ValueError as error:
        raise InputError(Problem(str(error), key=("model", "layers"))) from None
    return replace(
        encoder,
        config=config,
        weight_files=weights.SubsetFiles(files, getattr(files, "rows", None), layers),
    )
