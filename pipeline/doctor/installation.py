"""Describes the machine and the installed libraries, without importing those."""

import importlib.metadata
import os
import platform
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import joblib
import psutil
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pipeline.doctor.findings import Finding
from schemas.errors import listing
from trainer.io.digests import code_digest

_WEFT = "weft-pipelines"
_LIBRARIES = ("tensorflow", "tensorflow-text", "keras", "apache-beam", "protobuf", "numpy")
_DEMANDING = (_WEFT, "tfx", "tensorflow", "tensorflow-text", "apache-beam")
"""The packages whose requirements are checked."""
_VARIABLES = re.compile(
    r"(WEFT|TF|XLA|TPU|CUDA|NVIDIA|OMP|OPENBLAS|HF|AWS|S3|GOOGLE|STORAGE_EMULATOR|MLFLOW)_.*"
    r"|LD_(LIBRARY_PATH|PRELOAD)|PYTHONPATH|(?i:(https?|no)_proxy)"
)
_HARMLESS = re.compile(
    r"(TF|XLA|CUDA|NVIDIA|OMP|OPENBLAS|LD)_(?!.*(TOKEN|KEY|SECRET|PASS|VAR_)).*"
    r"|PYTHONPATH|HF_HUB_OFFLINE|.*_REGION"
)
"""The variables whose values are shown. Any other may hold a secret."""


def weft() -> Iterator[Finding]:
    code, folder = code_digest().partition(" ")[0][:12], Path(__file__).parents[2]
    yield Finding("Weft", "info", f"{_version(_WEFT)}, code {code}, in {folder}")
    yield Finding("Python", "info", f"{platform.python_version()}, {sys.executable}")


def machine() -> Iterator[Finding]:
    memory = psutil.virtual_memory()
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{name[1] if name else platform.machine()}, {joblib.cpu_count()} usable cores"
    free = f"{memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB of memory free"
    yield Finding("Machine", "info", f"{cpu}, {free}")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    yield Finding("System", "info", f"{system}, {platform.platform()}")


def libraries() -> Iterator[Finding]:
    line = "compatible" if sys.version_info < (3, 11) else "current"
    yield Finding("TFX", "info", f"{_version('tfx') or 'missing'}, the {line} line")
    versions = ", ".join(f"{name} {_version(name) or 'missing'}" for name in _LIBRARIES)
    unmet = [own for name in _DEMANDING if _version(name) for own in _unmet(name)]
    if unmet:
        versions = "\n".join([versions, *unmet, "Run `make install` again, or reinstall with pip."])
    yield Finding("Libraries", "fault" if unmet else "ok", versions)

    extras = importlib.metadata.metadata(_WEFT).get_all("Provides-Extra") or []
    has = [own for own in extras if _requirements(_WEFT, own) and not any(_unmet(_WEFT, own))]
    lacks = listing(own for own in extras if own not in has) or "none"
    yield Finding("Extras", "info", f"installed: {listing(has) or 'none'}; not installed: {lacks}")


def variables(secrets: Collection[str]) -> Iterator[Finding]:
    shown = [
        f"{name}={value if _HARMLESS.fullmatch(name) and name not in secrets else '***'}"
        for name, value in sorted(os.environ.items())
        if _VARIABLES.fullmatch(name)
    ]
    yield Finding("Variables", "info", "\n".join(shown) or "none that Weft's libraries read")


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _requirements(package: str, extra: str) -> list[Requirement]:
    """Returns what a package requires on this machine, or what one of its extras adds to that."""

    def applies(requirement: Requirement, extra: str) -> bool:
        return not requirement.marker or requirement.marker.evaluate({"extra": extra})

    listed = map(Requirement, importlib.metadata.requires(package) or ())
    return [own for own in listed if applies(own, extra) and not (extra and applies(own, ""))]


def _unmet(package: str, extra: str = "") -> Iterator[str]:
    """Yields a sentence for each requirement that is missing or has another version."""
    for own in _requirements(package, extra):
        found, wanted = _version(own.name), f"{canonicalize_name(own.name)}{own.specifier}"
        if not found or not own.specifier.contains(found, prereleases=True):
            yield f"{package} needs {wanted}, and {found or 'none'} is installed."
        elif extra:
            for theirs in own.extras:
                yield from _unmet(own.name, theirs)
