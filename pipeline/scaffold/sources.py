"""Lists what a spec reads from."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from schemas.errors import Key
from schemas.sections.model import EncoderSize
from schemas.spec.root import Spec

Kind = Literal["files", "encoder", "vocabulary"]


class Source(NamedTuple):
    key: Key
    place: str
    """A path, a glob or a URI. An encoder or a vocabulary may also be a name on the hub."""
    kind: Kind


def sources(spec: Spec) -> Iterator[Source]:
    """Yields each data file, model and list of words that the spec names."""
    return (Source(key, place, kind) for key, place, kind in _keys(spec) if isinstance(place, str))


def _keys(spec: Spec) -> Iterator[tuple[Key, object, Kind]]:
    for name, paths in spec.data.tables.items():
        yield from ((("data", name), path, "files") for path in paths)
    encoder = spec.model.encoder if spec.task.has_encoder else None
    if isinstance(encoder, EncoderSize):
        yield ("model", "encoder", "vocabulary"), encoder.vocabulary, "vocabulary"
    else:
        yield ("model", "encoder"), encoder, "encoder"
    for name, source in spec.task.other_encoders.items():
        yield ("task", name), source, "encoder"
    yield ("model", "vocabulary_subset"), spec.model.vocabulary_subset, "files"
    yield ("task", "vectors"), spec.task.vector_file, "files"
    yield ("train", "teacher"), spec.train.teacher and spec.train.teacher.model, "files"
