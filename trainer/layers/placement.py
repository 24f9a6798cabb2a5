"""Which device each shard of a network lies on."""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

_DEVICES: contextvars.ContextVar[Sequence[str]] = contextvars.ContextVar("devices", default=())


@contextlib.contextmanager
def spread_over(devices: Sequence[str]) -> Iterator[None]:
    """Sharded networks that are made inside place their shards on `devices`."""
    token = _DEVICES.set(devices)
    try:
        yield
    finally:
        _DEVICES.reset(token)


def shard_devices(shards: int) -> list[str | None]:
    """Gives each shard's device. Outside `spread_over`, as in an export, none has its own."""
    devices = _DEVICES.get()
    return [devices[n * len(devices) // shards] if devices else None for n in range(shards)]


def on_device(name: str | None) -> Any:
    # `tf.device(None)` would also undo the device of the replica around it.
    return tf.device(name) if name else contextlib.nullcontext()
