"""The spec's `model` section."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from schemas.sections.base import Location, Section, is_uri, resolve

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

ENCODER_KEYS = ("encoder", "vocabulary_subset", "layers", "pooling")
"""The keys that do not apply to a task without an encoder."""

Pooling = Literal["pooler", "cls", "mean", "max", "fresh"]


def is_hub_name(source: str) -> bool:
    """Returns whether `source` has the form `owner/name`, or `owner/name@revision`."""
    return re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w./-]*)?", source) is not None


def _path_or_hub_name(source: str, info: ValidationInfo) -> str:
    path = resolve(source, info)
    is_path = is_uri(path) or not is_hub_name(source) or (info.context and _is_stored(path))
    return path if is_path else source


def _is_stored(path: str) -> bool:
    """Returns whether `path` exists, or is the prefix of a TensorFlow checkpoint."""
    return os.path.exists(path) or os.path.exists(f"{path}.index")


Source = Annotated[str, Field(min_length=1), AfterValidator(_path_or_hub_name)]


def _source_or_count(given: Any, info: ValidationInfo) -> str | int:
    if not str(given).isdecimal():
        return TypeAdapter(Source).validate_python(given, context=info.context)
    if not 10 <= int(given) <= 1_000_000:
        raise ValueError(f"a learned vocabulary has 10 to 1,000,000 pieces. Got {given}.")
    return int(given)


class EncoderSize(Section):
    """A BERT encoder that starts from random weights."""

    layers: int = Field(ge=1, le=48)
    """The number of Transformer layers."""
    hidden: int = Field(ge=1, le=4096)
    """The hidden size."""
    heads: PositiveInt
    """The number of attention heads, which must divide `hidden`."""
    intermediate: int | None = Field(default=None, ge=1, le=16384)
    """The size of the feed-forward layers. By default it is four times `hidden`."""
    vocabulary: Annotated[str | int, BeforeValidator(_source_or_count)] = DEFAULT_ENCODER
    """A `vocab.txt`, a model whose vocabulary to use, or how many pieces to learn from the data."""
    lowercase: bool | None = None
    """Whether to lower-case text. By default it follows the vocabulary's model, or else is true."""

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> "EncoderSize":
        if self.hidden % self.heads:
            raise ValueError(f"`heads` ({self.heads}) must divide `hidden` ({self.hidden}).")
        return self


def _source_or_size(given: Any, info: ValidationInfo) -> str | EncoderSize:
    if isinstance(given, str) and given:
        return _path_or_hub_name(given, info)
    if isinstance(given, dict | EncoderSize):
        return EncoderSize.model_validate(given, context=info.context)
    raise ValueError("write a hub name, a folder, or a size: {layers: 2, hidden: 128, heads: 2}.")


EncoderChoice = Annotated[str | EncoderSize, BeforeValidator(_source_or_size)]


class Model(Section):
    encoder: EncoderChoice = DEFAULT_ENCODER
    """A hub model (`name` or `name@revision`), folder, checkpoint or pushed version, or a size."""
    vocabulary_subset: Location | None = None
    """A file with one word piece per line. The encoder keeps only these, in this order."""
    layers: PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)] | None = None
    """Prunes the encoder to the listed layers (counted from 0), or to this many evenly spaced."""
    max_length: int = Field(default=128, ge=5, le=8192)
    """The maximum tokens per row, including special ones. Longer texts are truncated."""
    pooling: Pooling | None = None
    """By default `pooler`. `retrieve` and the recipe of `classify` follow the checkpoint."""
    dropout: float | None = Field(default=None, ge=0, le=0.9)
    """The dropout rate. By default the encoder and its head keep the rates of their config."""
    explain: bool = True
    """Whether the export can also return each token's saliency, if the task supports it."""
