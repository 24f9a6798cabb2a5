"""Assigns the shards of a model-parallel network to devices."""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from trainer.io.scopes import setting

_DEVICES: contextvars.ContextVar[Sequence[str]] = contextvars.ContextVar("devices", default=())


@contextlib.contextmanager
def spread_over(devices: Sequence[str]) -> Iterator[None]:
    """Places the shards of networks that are created in the block on `devices`."""
    with setting(_DEVICES, devices):
        yield


def shard_devices(shards: int) -> list[str | None]:
    """Returns each shard's device, or None for each outside `spread_over`, as in an export."""
    devices = _DEVICES.get()
    return [devices[n * len(devices) // shards] if devices else None for n in range(shards)]


def on_device(name: str | None) -> Any:
    """Returns a `tf.device` context for `name`, or a context that does nothing for None."""
    # `tf.device(None)` would also clear the enclosing replica's device.
    return tf.device(name) if name else contextlib.nullcontext()
