"""Resolves `train.precision: auto`, and implements dynamic loss scaling for float16."""

import tensorflow as tf

from schemas.artifacts.progress import LossScale

_GROWTH_INTERVAL = 2000


def resolve_precision(asked: str, device_kind: str) -> str:
    """Resolves "auto" to an accelerator's native 16-bit type, or else float32.

    On a CPU only a measurement can show that bfloat16 is faster; see `precision_probe`.
    """
    if asked != "auto":
        return asked
    if device_kind == "TPU":
        return "bfloat16"
    if device_kind == "GPU":
        details = tf.config.experimental.get_device_details(
            tf.config.list_physical_devices("GPU")[0]
        )
        generation = details.get("compute_capability", (0, 0))[0]
        return "bfloat16" if generation >= 8 else "float16" if generation == 7 else "float32"
    return "float32"


def next_scale(scale: LossScale, overflowed: bool) -> LossScale:
    """Returns the loss scale for the next step (Micikevicius et al., 2018).

    The scale halves after an overflow, and doubles after `_GROWTH_INTERVAL` steps without one.
    """
    if overflowed:
        return LossScale(factor=scale.factor / 2)
    if scale.calm_steps + 1 == _GROWTH_INTERVAL:
        return LossScale(factor=scale.factor * 2)
    return LossScale(factor=scale.factor, calm_steps=scale.calm_steps + 1)
