"""Checks that the workers of a Beam runner have Weft, and reach the files that they work on."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from components.base import runner_flags
from schemas.errors import Key, Problem, listing
from schemas.sections.base import is_uri
from schemas.sections.runtime import Runtime
from schemas.spec.root import Spec

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "weka", "fuse.")
_REMEDY = (
    "Give an s3:// or gs:// URI. If they do mount it, name its folder in runtime.volume.mount."
)


def without_weft(runtime: Runtime) -> Iterator[Problem]:
    """Yields a problem if the workers would start from Beam's own image, which lacks Weft."""
    options = runtime.beam_options
    if runner_flags.runs_in_docker(options):
        flag, named = "--environment_config", runner_flags.docker_image(options)
    elif runner_flags.runner_name(options) == "dataflow":
        flag = "--sdk_container_image"
        named = runner_flags.value(options, "--worker_harness_container_image")
    else:
        return
    named = named or runner_flags.value(options, "--sdk_container_image")
    if not (named or runner_flags.stages_packages(options)):
        message = f"Beam's workers need Weft. Build kubeflow/Dockerfile, and add {flag}=IMAGE."
        yield Problem(message, key=("runtime", "beam_options"))


def unreachable_root(runtime: Runtime, work_folder: str) -> Iterator[Problem]:
    """Yields a problem if distant workers would write the steps' outputs to their own disks."""
    root = runtime.pipeline_root
    if runner_flags.has_distant_workers(runtime.beam_options) and not _is_shared(
        root or work_folder, runtime
    ):
        place = root or "without it, the steps' folder"
        message = f"{place} is on this machine's disk, which Beam's workers lack. {_REMEDY}"
        yield Problem(message, key=("runtime", "pipeline_root"))


def doubts(spec: Spec) -> Iterator[Problem]:
    """Yields warnings of what distant workers need, and only their owner can give them."""
    runtime = spec.runtime
    if not runner_flags.has_distant_workers(runtime.beam_options):
        return
    read: dict[Key, list[str]] = {("data", name): own for name, own in spec.data.tables.items()}
    read["push", "to"] = [spec.push.to]
    read["train", "teacher"] = [spec.train.teacher.model] if spec.train.teacher else []
    for key, paths in read.items():
        if local := [path for path in paths if not _is_shared(path, runtime)]:
            yield Problem(f"Beam's workers must have {local[0]} too. {_REMEDY}", key=key)
    if note := variables_note(runtime):
        yield Problem(note, key=("runtime", "beam_options"))


def variables_note(runtime: Runtime) -> str | None:
    """Returns a reminder that Beam passes no variables to distant workers, if that matters."""
    names = [*runtime.env, *runtime.secrets]
    if not (names and runner_flags.has_distant_workers(runtime.beam_options)):
        return None
    return f"Beam passes no variables on. Where its workers start, set {listing(names)} too."


def _is_shared(path: str, runtime: Runtime) -> bool:
    path = path.removeprefix("file://")
    if is_uri(path) or (runtime.volume and runtime.volume.holds(os.path.abspath(path))):
        return True
    real = Path(path).resolve()
    mounts = [
        own for own in psutil.disk_partitions(all=True) if real.is_relative_to(own.mountpoint)
    ]
    # Of two mounts at one place, the later one hides the other.
    nearest = max(reversed(mounts), key=lambda own: len(own.mountpoint), default=None)
    return bool(nearest and nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS))
