"""Checks that this machine can reach every place that a spec names."""

import functools
import shutil
import textwrap
from collections.abc import Callable, Iterable, Iterator

from components.evaluation.report.tracking import tracker
from components.versions import store_pushes
from pipeline.doctor.findings import Finding
from pipeline.local.workdir import Workdir
from pipeline.scaffold.push_checks import unwritable
from pipeline.scaffold.sources import sources
from schemas.errors import RunError
from schemas.sections.base import is_uri
from schemas.sections.model import is_hub_name
from schemas.spec.root import Spec
from trainer.io import access

Check = Callable[[], Iterable[Finding]]
_LITTLE_SPACE = 2e9


def checks(spec: Spec, work: Workdir) -> Iterator[tuple[str, Check]]:
    """Yields a check for each place, with the key that names it."""
    readers = {"files": _readable, "encoder": _encoder, "vocabulary": _vocabulary}
    places: list[tuple[str, Callable[[str, str], Iterable[Finding]], str | None]] = [
        *((".".join(map(str, key)), readers[kind], place) for key, place, kind in sources(spec)),
        ("push.to", _push_target if spec.push.enabled else _baseline, spec.push.to),
        ("runtime.pipeline_root", _writable, spec.runtime.pipeline_root),
        ("Work folder", _writable, work.path),
        ("runtime.mlflow", _tracker, spec.runtime.mlflow),
    ]
    for key, check, place in places:
        if place:
            yield key, functools.partial(check, key, place)


def _readable(key: str, path: str) -> Iterator[Finding]:
    cause = access.why_unreadable(path)
    yield Finding(key, "fault" if cause else "ok", cause or f"{_shown(path)} can be read")


def _writable(key: str, folder: str) -> Iterator[Finding]:
    cause = access.why_unwritable(folder)
    yield Finding(key, "fault", cause) if cause else _room(key, folder)


def _room(key: str, folder: str) -> Finding:
    """Describes a folder that is known to be writable."""
    if is_uri(folder):
        return Finding(key, "ok", f"{_shown(folder)} can be listed and written")
    free = shutil.disk_usage(access.nearest_existing(folder)).free
    text = f"{folder} can be written, with {free / 1e9:,.1f} GB free"
    return Finding(key, "warning" if free < _LITTLE_SPACE else "ok", text)


def _push_target(key: str, folder: str) -> Iterator[Finding]:
    problems = [Finding(key, "fault", own.message) for own in unwritable(folder)]
    yield from problems or [_room(key, folder)]
    if is_uri(folder) and not problems:
        yield from (Finding(key, "warning", own) for own in store_pushes.warnings(folder))


def _baseline(key: str, folder: str) -> Iterator[Finding]:
    problems = [Finding(key, "fault", own.message) for own in unwritable(folder, is_enabled=False)]
    yield from problems or [Finding(key, "ok", f"{_shown(folder)} can be listed")]


def _encoder(key: str, source: str) -> Iterator[Finding]:
    if is_hub_name(source):
        yield _on_the_hub(key, source)
        return
    from trainer.checkpoint.locate import weight_files

    yield from _readable(key, weight_files(source)[0])


def _vocabulary(key: str, source: str) -> Iterator[Finding]:
    is_on_hub = is_hub_name(source) and not source.endswith(".txt")
    yield from [_on_the_hub(key, source)] if is_on_hub else _readable(key, source)


def _on_the_hub(key: str, source: str) -> Finding:
    """Asks the hub itself, since a run would fall back on the cache without saying so."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    repository, _, revision = source.partition("@")
    url = hf_hub_url(repository, "config.json", revision=revision or None)
    try:
        get_hf_file_metadata(url)
    except Exception as error:
        cause = f"{url} cannot be read: {textwrap.shorten(str(error), 200)}"
    else:
        return Finding(key, "ok", f"the hub has {source}")
    for name in ("model.safetensors", "model.safetensors.index.json"):
        if isinstance(try_to_load_from_cache(repository, name, revision=revision or None), str):
            return Finding(
                key, "warning", f"{cause}\nA run takes the copy in this machine's cache."
            )
    remedy = "Check the name and the connection, or download the model and name its folder."
    return Finding(key, "fault", f"{cause}\n{remedy}")


def _tracker(key: str, uri: str) -> Iterator[Finding]:
    try:
        tracker.request(uri)
    except RunError as error:
        # A server that is down stops no run, but a missing client does.
        yield Finding(key, "warning" if tracker.is_installed() else "fault", f"{uri} {error}")
    else:
        yield Finding(key, "ok", f"{uri} answers")


def _shown(path: str) -> str:
    return f"{path} at {access.endpoint(path)}" if is_uri(path) else path
