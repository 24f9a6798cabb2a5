"""The part of a model that other libraries can load, with the same answers."""

import functools
import json
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from schemas.errors import InputError, Problem, listing
from trainer.encoders import label_scaling, weights
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import USAGE_FILE, Usage
from trainer.io import storage
from trainer.tokenizers.loading import write_tokenizer_files
from trainer.tokenizers.tokenizer import Tokenizer

_QUERY = "query/"
_POOLINGS = ("pooler", "cls", "mean", "max")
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

    @property
    def has_own_head(self) -> bool:
        """Whether it has a head on another pooling than that of its family's classifier."""
        return self.has("head") and self.encoder.usage.pooling not in (None, "pooler")

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.encoder.vocabulary)

    def write_descriptions(self, folder: str) -> None:
        """Writes the tokenizer's files, and how the encoder is used."""
        usage = self.encoder.usage
        write_tokenizer_files(self.encoder.vocabulary, folder, self.max_length)
        if usage != Usage():
            write_json(folder, USAGE_FILE, usage.model_dump())

    @property
    def max_length(self) -> int:
        return self.encoder.usage.max_length or self.encoder.config.most_tokens

    def special(self, token: str) -> str:
        """Falls back to the unknown piece, as `transformers` gives a missing one an invalid id."""
        return token if token in self.tokenizer.ids else self.encoder.vocabulary.unknown


def portable(encoder: Pretrained, source: str, tower: str | None, encoder_only: bool) -> Portable:
    """Returns the part of a model that `transformers` or sentence-transformers can hold.

    Raises `InputError` if it would answer differently there, unless `encoder_only` is set.
    """
    encoder, stored = _in_label_units(encoder, weights.read_weights(encoder.weight_files))
    chosen, usage = _tower(list(stored), source, tower), encoder.usage
    if encoder_only:
        kept = {name: was for name, was in chosen.items() if _part(name) in ("encoder", "pooler")}
        if usage.projections or _vector_obstacle(encoder):
            usage = Usage(max_length=usage.max_length)
        encoder = replace(
            encoder,
            config=encoder.config.model_copy(update={"id2label": {}, "problem_type": None}),
            usage=usage.model_copy(update={"head_scale": None, "token_head": None}),
        )
    else:
        # Pretraining keeps a next-sentence head, for which only BERT's family has a class.
        has_pairs = encoder.config.weight_names.theirs("next_sentence/bias") is not None
        kept = {n: was for n, was in chosen.items() if has_pairs or _part(n) != "next_sentence"}
        if usage.token_head and not encoder.config.heads.pooler_reads_tokens:
            kept = {name: was for name, was in kept.items() if _part(name) != "pooler"}
        if obstacle := _obstacle(encoder, set(kept)):
            raise refusal(obstacle, source)
    dropped = dict.fromkeys(_part(name) for name in chosen if name not in kept)
    notes = [f"Left out: {listing(dropped)}."] if dropped else []
    return Portable(encoder, {name: stored[was] for name, was in kept.items()}, kept, notes)


def has_two_towers(encoder: Pretrained) -> bool:
    return any(name.startswith(_QUERY) for name in weights.stored_shapes(encoder.weight_files))


def refusal(obstacle: str, source: str) -> InputError:
    message = f"{obstacle} Add --encoder-only to write the encoder alone, or convert to .npz."
    return InputError(Problem(message, source))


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
    config, usage = encoder.config, encoder.usage
    parts, pooling, title = set(map(_part, held)), usage.pooling or "pooler", config.title
    placed = {"projections"} if usage.projections else set()
    if foreign := {_part(n) for n in held if config.weight_names.theirs(n) is None} - placed:
        return (
            f"has variables for which a standard {title} has no place: {listing(sorted(foreign))}."
        )
    needed = [name for name in config.shapes() if _part(name) in parts & {*_WHOLE_LAYERS}]
    needed += ["head/kernel", "head/bias"] if "head" in parts else []
    if missing := [name for name in needed if name not in held]:
        return f"lacks {listing(missing)}."
    if "head" in parts and parts & {"masked_lm", "next_sentence"}:
        return f"has both a classifier's head and pretraining heads, which no standard {title} has."
    if usage.token_head:
        return None
    read = "no pooler" if pooling == "pooler" and "pooler" not in parts else f"`{pooling}` pooling"
    readable = ("pooler",) if "next_sentence" in parts else _POOLINGS
    if parts & {"head", "next_sentence"} and (pooling not in readable or read == "no pooler"):
        return (
            f"has a head on {read}. A standard {title}'s head reads the pooler, so it would answer "
            "differently."
        )
    return _vector_obstacle(encoder) if usage.similarity else None


def _vector_obstacle(encoder: Pretrained) -> str | None:
    usage = encoder.usage
    pooling = usage.pooling or "pooler"
    has_norm = usage.similarity and pooling == "pooler" and encoder.config.heads.pooler_norm
    if pooling not in _POOLINGS or has_norm:
        return f"makes its vectors by `{pooling}`, which Weft cannot carry over."
    return None


def _part(name: str) -> str:
    return name.partition("/")[0]
