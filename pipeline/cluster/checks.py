"""Checks that a cluster can run a spec, without reading any data."""

import re
from collections.abc import Iterator
from typing import Literal

from components.base import runner_flags
from pipeline.scaffold import preflight, runner_checks, tune_checks
from schemas.errors import InputError, Key, Problem
from schemas.patterns import unloadable
from schemas.sections.base import is_uri
from schemas.sections.model import EncoderSize
from schemas.sections.runtime import Runtime
from schemas.spec.file import SpecFile
from schemas.spec.root import Spec
from schemas.tasks import own

Target = Literal["kubeflow", "vertex"]
TRAINING_STEPS = ("Tuner", "Trainer")
"""The steps that get `runtime.trainer` and the devices."""


def check(file: SpecFile, target: Target) -> Spec:
    """Returns the validated spec, or raises one `InputError` that lists every problem."""
    spec, problems = file.validate()
    if spec and not problems:
        problems += preflight.misfits(spec)
        problems += _unreachable(spec, target)
        problems += tune_checks.obstacles(spec, file.overridden)
        problems += tune_checks.in_any_trial(
            spec, lambda own: [*preflight.misfits(own), *_unreachable(own, target)]
        )
        problems += unloadable(spec.push.to)
        problems += _lacking(spec.runtime)
        problems += runner_checks.without_weft(spec.runtime)
        problems += (_on_vertex if target == "vertex" else _on_kubeflow)(spec.runtime)
    if spec is None or problems:
        raise InputError(*map(file.locate, problems))
    return spec


def own_task_note(spec: Spec) -> str | None:
    """Returns a reminder to install an own task's module in the image, if it is needed there."""
    folder = spec.task.module_folder
    if not own.is_own(spec.task.type) or (folder and _is_mounted(folder, spec.runtime)):
        return None
    module = spec.task.type.partition(":")[0]
    return f"Every step imports {module}, so it must be installed in {spec.runtime.image}."


def cluster_name(spec: Spec) -> str:
    """Returns the spec's name in the lower-case letters, digits and hyphens that clusters allow."""
    return re.sub(r"[^a-z0-9]+", "-", spec.name.lower()).strip("-")


def shared_root(runtime: Runtime) -> str | None:
    """Returns the root if steps can use it directly, or None if Kubeflow must copy their files."""
    root = runtime.pipeline_root
    return None if root is None or root.startswith(("minio://", "s3://")) else root


def _locations(spec: Spec) -> Iterator[tuple[Key, str | int | None]]:
    for name, paths in spec.data.tables.items():
        yield from ((("data", name), path) for path in paths)
    encoder = spec.model.encoder
    if isinstance(encoder, EncoderSize):
        yield ("model", "encoder", "vocabulary"), encoder.vocabulary
    else:
        yield ("model", "encoder"), encoder
    yield ("task", "vectors"), spec.task.vector_file
    yield ("model", "vocabulary_subset"), spec.model.vocabulary_subset
    yield from ((("task", name), source) for name, source in spec.task.other_encoders.items())
    yield ("train", "teacher"), spec.train.teacher.model if spec.train.teacher else None
    yield ("push", "to"), spec.push.to
    yield ("runtime", "pipeline_root"), spec.runtime.pipeline_root


def _unreachable(spec: Spec, target: Target) -> Iterator[Problem]:
    on_kubeflow = "Give an s3:// or gs:// URI, or a path under runtime.volume"
    remedy = "Give a gs:// URI" if target == "vertex" else on_kubeflow
    for key, path in _locations(spec):
        is_local = isinstance(path, str) and path.lower().startswith(("/", "file://"))
        if is_local and not _is_mounted(str(path), spec.runtime):
            yield Problem(f"{path} is on this machine, where no step runs. {remedy}.", key=key)


def _is_mounted(path: str, runtime: Runtime) -> bool:
    return bool(runtime.volume and runtime.volume.holds(path))


def _lacking(runtime: Runtime) -> Iterator[Problem]:
    if not runtime.image:
        message = "is required on a cluster. Build kubeflow/Dockerfile, push it, and name it here."
        yield Problem(message, key=("runtime", "image"))
    if runtime.device == "tpu" and not runtime.replicas:
        yield Problem("say how many TPU chips to ask for, such as 4.", key=("runtime", "replicas"))
    if runtime.device == "cpu" and runtime.trainer.accelerator:
        message = "would be unused with `device: cpu`. Remove one of the two."
        yield Problem(message, key=("runtime", "trainer", "accelerator"))
    if runtime.device == "auto" and (runtime.trainer.accelerator or (runtime.replicas or 1) > 1):
        message = "say `gpu` or `tpu`, so that a pod without its devices fails; or say `cpu`."
        yield Problem(message, key=("runtime", "device"))


def _on_kubeflow(runtime: Runtime) -> Iterator[Problem]:
    if runtime.volume and not runtime.volume.claim:
        message = "is required on Kubeflow. Name a claim, such as that of kubeflow/storage.yaml."
        yield Problem(message, key=("runtime", "volume", "claim"))
    if not runner_flags.is_local(runtime.beam_options) and not shared_root(runtime):
        message = (
            "Beam's workers cannot read a pod's own disk. Give a gs:// URI or a volume's path."
        )
        yield Problem(message, key=("runtime", "pipeline_root"))


def _on_vertex(runtime: Runtime) -> Iterator[Problem]:
    root = runtime.pipeline_root
    if root is None or (is_uri(root) and not root.startswith("gs://")):
        yield Problem("Vertex AI needs a gs:// URI here.", key=("runtime", "pipeline_root"))
    if runtime.device in ("gpu", "tpu") and not runtime.trainer.accelerator:
        message = "name Vertex AI's accelerator type, such as NVIDIA_L4."
        yield Problem(message, key=("runtime", "trainer", "accelerator"))
    if runtime.secrets:
        message = (
            "Vertex AI has no Kubernetes Secrets. Remove this key, and let the pipeline's service "
            "account reach the data."
        )
        yield Problem(message, key=("runtime", "secrets"))
    unused = {
        ("volume",): runtime.volume,
        ("trainer", "node_selector"): runtime.trainer.node_selector,
    }
    for key, value in unused.items():
        if value:
            yield Problem("is for Kubeflow only. Remove it.", key=("runtime", *key))
