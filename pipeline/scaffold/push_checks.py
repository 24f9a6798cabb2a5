"""Checks `push.to`, and every object store that a spec names, before any training."""

from collections.abc import Iterator

from pipeline.scaffold.sources import sources
from schemas.errors import Problem
from schemas.patterns import unloadable
from schemas.sections.base import is_uri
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
    for key, place, _ in sources(spec):
        if is_uri(place) and (reason := access.why_unreachable(place)):
            yield Problem(reason, key=key)
    root = spec.runtime.pipeline_root
    if root and is_uri(root) and (reason := access.why_unwritable(root)):
        yield Problem(reason, key=("runtime", "pipeline_root"))


def _why_unlisted(uri: str) -> str | None:
    return access.why_misspelt(uri) or access.why_unreachable(uri)
