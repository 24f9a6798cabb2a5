"""Checks `push.to`, and every object store that a spec names, before any training."""

from collections.abc import Iterator

from schemas.errors import Key, Problem
from schemas.patterns import unloadable
from schemas.sections.base import is_uri
from schemas.sections.model import EncoderSize
from schemas.spec.root import Spec
from trainer.io import access


def unwritable(folder: str, is_enabled: bool = True) -> Iterator[Problem]:
    """Yields the problems that keep this machine from pushing a usable model to `folder`.

    Without `is_enabled` an object store is only listed, which is all that the gate needs of it.
    """
    problems = list(unloadable(folder))
    yield from problems
    if is_uri(folder) and problems:
        return
    check = access.why_unwritable if is_enabled or not is_uri(folder) else _why_unlisted
    if reason := check(folder):
        yield Problem(reason, key=("push", "to"))


def unusable_stores(spec: Spec) -> Iterator[Problem]:
    """Yields the problems of the object stores that a spec reads from, or keeps its steps in."""
    for key, path in _sources(spec):
        if isinstance(path, str) and is_uri(path) and (reason := access.why_unreachable(path)):
            yield Problem(reason, key=key)
    root = spec.runtime.pipeline_root
    if root and is_uri(root) and (reason := access.why_unwritable(root)):
        yield Problem(reason, key=("runtime", "pipeline_root"))


def _why_unlisted(uri: str) -> str | None:
    return access.why_misspelt(uri) or access.why_unreachable(uri)


def _sources(spec: Spec) -> Iterator[tuple[Key, object]]:
    for name, paths in spec.data.tables.items():
        yield from ((("data", name), path) for path in paths)
    encoder = spec.model.encoder
    if spec.task.has_encoder:
        source = encoder.vocabulary if isinstance(encoder, EncoderSize) else encoder
        yield ("model", "encoder"), source
    yield ("model", "vocabulary_subset"), spec.model.vocabulary_subset
    yield ("task", "vectors"), spec.task.vector_file
    yield from ((("task", name), source) for name, source in spec.task.other_encoders.items())
    yield ("train", "teacher"), spec.train.teacher and spec.train.teacher.model
