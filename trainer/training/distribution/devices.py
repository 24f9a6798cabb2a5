"""Finds the devices that `runtime` asks for, and makes their `tf.distribute` strategy."""

import functools
from typing import NoReturn

import joblib
import tensorflow as tf

from schemas.errors import InputError, Problem, counted
from schemas.sections.runtime import Hardware
from schemas.sections.workers import Workers
from trainer import progress
from trainer.training.distribution.gpus import survey_gpus
from trainer.training.distribution.replicas import Replicas


def check_devices(hardware: Hardware) -> None:
    """Raises `InputError` if a requested device is missing. It waits for no other machine."""
    if device_kind(hardware) == "TPU" and hardware.tpu == "local":
        open_devices(hardware)
    if reason := why_gpus_are_unused(hardware):
        progress.report(progress.Noted(f"Warning: training will use the CPU. {reason}"))


def why_gpus_are_unused(hardware: Hardware) -> str | None:
    """Returns why `device: auto` falls back to the CPU although the machine has a GPU."""
    if hardware.device != "auto" or device_kind(hardware) == "GPU":
        return None
    found = survey_gpus()
    unseen = f"TensorFlow does not see this machine's {counted(len(found.installed), 'GPU')}."
    return f"{unseen} {found.reason}" if found.is_fault else None


def device_kind(hardware: Hardware) -> str:
    """Returns "CPU", "GPU" or "TPU", or raises `InputError` if requested GPUs are missing."""
    if hardware.device in ("cpu", "tpu"):
        return hardware.device.upper()
    gpus = len(tf.config.list_physical_devices("GPU"))
    if not gpus and hardware.device == "gpu":
        reason = survey_gpus().reason or "This machine has no NVIDIA GPU."
        _refuse(
            "device", f"TensorFlow sees no GPU. {reason} To train without one, set this to cpu."
        )
    if (hardware.replicas or 1) > max(gpus, 1):
        _refuse(
            "replicas",
            f"TensorFlow sees {counted(gpus, 'GPU')}. Ask for no more, or set `device: cpu`.",
        )
    return "GPU" if gpus else "CPU"


def has_a_strand_per_core(hardware: Hardware) -> bool:
    """Returns whether there are enough concurrent micro-batches to keep every core busy."""
    return hardware.strand_count >= max(joblib.cpu_count(), 2)


def needs_fresh_process(hardware: Hardware) -> bool:
    """Returns whether training must run in a new process.

    TensorFlow can join a cluster, split a CPU into logical devices or change its thread pools only
    before it runs its first operation.
    """
    kind = device_kind(hardware)
    is_divided = kind == "CPU" and ((hardware.replicas or 1) > 1 or has_a_strand_per_core(hardware))
    return kind != "TPU" and (is_divided or Workers.of_environment().count > 1)


def open_devices(hardware: Hardware) -> Replicas:
    """Initialises the requested devices, and returns the `Replicas` that run on them."""
    return _opened(Hardware(**hardware.model_dump(include={"device", "replicas", "split", "tpu"})))


@functools.cache
def _opened(hardware: Hardware) -> Replicas:
    """Creates the strategy. It is cached, because a process can join a cluster only once."""
    kind, workers = device_kind(hardware), Workers.of_environment()
    if kind == "TPU":
        strategy = _tpu_strategy(hardware.tpu)
        if hardware.replicas not in (None, cores := strategy.num_replicas_in_sync):
            _refuse("replicas", f"training takes all {cores} cores of this TPU. Remove this key.")
        return Replicas(strategy, kind)
    gpus = tf.config.list_physical_devices("GPU")[: hardware.replicas] if kind == "GPU" else []
    count = len(gpus) or hardware.replicas or 1
    if workers.count > 1:
        if hardware.split == "model":
            _refuse("split", "a model is divided on one machine. Remove this key, or TF_CONFIG.")
        if kind == "CPU" and count > 1:
            _refuse("replicas", "a worker's CPU is one device. Remove this key, or TF_CONFIG.")
        tf.config.set_visible_devices(gpus, "GPU")
        return Replicas(tf.distribute.MultiWorkerMirroredStrategy(), kind, workers)
    names = [f"/{kind}:{number}" for number in range(count)]
    if count == 1:
        return Replicas(tf.distribute.OneDeviceStrategy(names[0]), kind)
    if kind == "CPU":
        [cpu] = tf.config.list_physical_devices("CPU")
        if len(tf.config.get_logical_device_configuration(cpu) or ()) < count:
            parts = [tf.config.LogicalDeviceConfiguration()] * count
            tf.config.set_logical_device_configuration(cpu, parts)
    if hardware.split == "model":
        return Replicas(tf.distribute.get_strategy(), kind, shard_devices=names)
    return Replicas(tf.distribute.MirroredStrategy(names), kind)


@functools.cache
def _tpu_strategy(name: str) -> tf.distribute.Strategy:
    """Connects to a TPU. It is cached, because initialising a TPU again wipes its memory."""
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=name)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
    except (tf.errors.OpError, ValueError, RuntimeError, ImportError) as error:
        reason = str(getattr(error, "message", error)).strip().partition("\n")[0].partition(". ")[0]
        _refuse(
            "device",
            f"no TPU answers as {name} ({reason[:160]}). Run on a TPU machine with Weft's `tpu` "
            "extra, or set this to cpu.",
        )
    return tf.distribute.TPUStrategy(resolver)


def _refuse(key: str, message: str) -> NoReturn:
    raise InputError(Problem(message, key=("runtime", key)))
