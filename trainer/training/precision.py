"""Resolves `train.precision: auto`."""

import pathlib

import tensorflow as tf


def resolve_precision(asked: str) -> str:
    if asked != "auto":
        return asked
    return "bfloat16" if _computes_in_bfloat16() else "float32"


def _computes_in_bfloat16() -> bool:
    """Other hardware emulates bfloat16, which is slower than float32."""
    if gpus := tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        return details.get("compute_capability", (0, 0)) >= (8, 0)
    cpu = pathlib.Path("/proc/cpuinfo")
    return cpu.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpu.read_text().split())
