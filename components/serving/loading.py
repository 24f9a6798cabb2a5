"""Checks, loads and warms up one version."""

import asyncio
import contextlib
import gc

from grpc import StatusCode

from components.base.exports import TENSORFLOW
from components.serving.errors import RequestError
from components.serving.version import DEFAULT, Version
from components.serving.warmup import read_warmup
from components.versions.damage import Damage, changed_files
from trainer.io import local_copies


async def load_version(
    model: str, number: int, folder: str, engine: str
) -> tuple[Version, Damage | None] | RequestError:
    """Returns a version that is ready to answer, with any harmless damage, or why it is not.

    A version in an object store is checked and loaded from one temporary copy.

    Raises:
        StoreError: If its store cannot be read, which says nothing about the version.
    """
    with contextlib.ExitStack() as stack:
        try:
            local = await asyncio.to_thread(stack.enter_context, local_copies.of_folder(folder))
        except (OSError, local_copies.NoRoomError) as error:
            return RequestError.of(error)
        loaded = await _load(model, number, local, engine)
    if isinstance(loaded, RequestError):
        return RequestError(loaded.code, str(loaded).replace(local, folder))
    return loaded


async def _load(
    model: str, number: int, folder: str, engine: str
) -> tuple[Version, Damage | None] | RequestError:
    stage = ""
    try:
        damage = await asyncio.to_thread(changed_files, folder)
        if damage and damage.stops_serving:
            return RequestError(StatusCode.DATA_LOSS, damage.cause)
        # Graphs hold reference cycles, so only a garbage collection frees earlier versions.
        await asyncio.to_thread(gc.collect)
        version = await asyncio.to_thread(Version, model, number, folder, engine)
        stage = "warm-up failed: "
        for method, request in await asyncio.to_thread(read_warmup, folder):
            # The warm-up file is TensorFlow's, and another engine may have fewer signatures.
            spec = (request.tasks[0] if method == "multi_inference" else request).model_spec
            if engine == TENSORFLOW or (spec.signature_name or DEFAULT) in version.signatures:
                await getattr(version, method)(request)
    except Exception as error:
        refusal = RequestError.of(error)
        return RequestError(refusal.code, f"{stage}{refusal}")
    return version, damage
