"""The part of a model that other libraries' BERT can load, with the same answers."""

import json
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from schemas.errors import InputError, Problem, listing
from trainer.checkpoint import names
from trainer.encoders import label_scaling
from trainer.encoders.bert import weights
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import USAGE_FILE, Usage
from trainer.io import storage

_QUERY = "query/"
_WHOLE_LAYERS = ("pooler", "masked_lm", "next_sentence")


@dataclass(frozen=True)
class Portable:
    encoder: Pretrained
    weights: dict[str, np.ndarray]
    stored_names: dict[str, str]
    """For each of `weights`, its name in the source, which differs for the query tower."""
    notes: list[str]

    def has(self, part: str) -> bool:
        return any(name.startswith(f"{part}/") for name in self.weights)

    def write_descriptions(self, folder: str) -> None:
        """Writes the tokenizer's files, and how the encoder is used."""
        vocabulary, usage = self.encoder.vocabulary, self.encoder.usage
        text = "".join(f"{piece}\n" for piece in vocabulary.pieces)
        storage.write_text(os.path.join(folder, "vocab.txt"), text)
        settings = {
            "tokenizer_class": "BertTokenizer",
            **vocabulary.normalisation.model_dump(),
            "model_max_length": self.max_length,
            "pad_token": self.special("[PAD]"),
            "mask_token": self.special("[MASK]"),
        }
        write_json(folder, "tokenizer_config.json", settings)
        if usage != Usage():
            write_json(folder, USAGE_FILE, usage.model_dump())

    @property
    def max_length(self) -> int:
        return self.encoder.usage.max_length or self.encoder.config.max_position_embeddings

    def special(self, token: str) -> str:
        """Falls back to `[UNK]`, since `transformers` gives a missing token an invalid id."""
        return token if token in self.encoder.vocabulary.pieces else "[UNK]"


def portable(encoder: Pretrained, source: str, tower: str | None, encoder_only: bool) -> Portable:
    """Returns the part of a model that a standard BERT can hold.

    Raises `InputError` if it would answer differently there, unless `encoder_only` is set.
    """
    encoder, stored = _in_label_units(encoder, weights.read_weights(encoder.weight_files))
    chosen = _tower(list(stored), source, tower)
    notes = []
    if encoder_only:
        kept = {name: was for name, was in chosen.items() if _part(name) in ("encoder", "pooler")}
        if dropped := dict.fromkeys(_part(name) for name in chosen if name not in kept):
            notes.append(f"Left out: {listing(dropped)}.")
        chosen = kept
        encoder = replace(encoder, config=encoder.config.model_copy(update={"id2label": {}}))
        if not _has_known_pooling(encoder.usage):
            encoder = replace(encoder, usage=Usage(max_length=encoder.usage.max_length))
        encoder = replace(encoder, usage=encoder.usage.model_copy(update={"head_scale": None}))
    elif obstacle := _obstacle(encoder, set(chosen)):
        message = f"{obstacle} Add --encoder-only to write the encoder alone, or convert to .npz."
        raise InputError(Problem(message, source))
    return Portable(encoder, {name: stored[was] for name, was in chosen.items()}, chosen, notes)


def write_json(folder: str, name: str, value: Any) -> None:
    storage.write_text(os.path.join(folder, name), json.dumps(value, indent=2) + "\n")


def _in_label_units(
    encoder: Pretrained, stored: dict[str, np.ndarray]
) -> tuple[Pretrained, dict[str, np.ndarray]]:
    """Folds a regression head's centre and scale into its weights, as other libraries expect."""
    usage = encoder.usage
    if (scaling := label_scaling.stored_scaling(stored, usage)) is None:
        return encoder, stored
    kept = {name: part for name, part in stored.items() if name not in label_scaling.VARIABLES}
    head = label_scaling.converted_head(stored, scaling, label_scaling.LabelScaling())
    return replace(encoder, usage=usage.model_copy(update={"head_scale": 1.0})), kept | head


def _tower(stored: list[str], source: str, tower: str | None) -> dict[str, str]:
    queries = {name.removeprefix(_QUERY): name for name in stored if name.startswith(_QUERY)}
    if queries and tower is None:
        message = (
            "has one encoder for queries and another for documents. Convert it twice, with "
            "--tower query and with --tower document."
        )
        raise InputError(Problem(message, source))
    documents = {name: name for name in stored if not name.startswith(_QUERY)}
    return documents | queries if tower == "query" else documents


def _obstacle(encoder: Pretrained, held: set[str]) -> str | None:
    parts, pooling = set(map(_part, held)), encoder.usage.pooling or "pooler"
    if foreign := sorted({_part(name) for name in held if names.google(name) is None}):
        return f"has variables for which a standard BERT has no place: {listing(foreign)}."
    needed = [name for name in encoder.config.shapes() if _part(name) in parts & {*_WHOLE_LAYERS}]
    needed += ["head/kernel", "head/bias"] if "head" in parts else []
    if missing := [name for name in needed if name not in held]:
        return f"lacks {listing(missing)}."
    if "head" in parts and parts & {"masked_lm", "next_sentence"}:
        return "has both a classifier's head and pretraining heads, which no standard BERT has."
    if parts & {"head", "next_sentence"} and (pooling != "pooler" or "pooler" not in parts):
        read = "no pooler" if pooling == "pooler" else f"`{pooling}` pooling"
        return (
            f"has a head on {read}. A standard BERT's head reads the pooler, so it would answer "
            "differently."
        )
    if encoder.usage.similarity and not _has_known_pooling(encoder.usage):
        return f"makes its vectors by `{pooling}`, which Weft cannot carry over."
    return None


def _has_known_pooling(usage: Usage) -> bool:
    return usage.pooling in (None, "pooler", "cls", "mean")


def _part(name: str) -> str:
    return name.partition("/")[0]
