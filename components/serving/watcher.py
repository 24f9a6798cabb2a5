"""Watches the folder of versions, and serves the highest sound version that is not withdrawn."""

import asyncio
import gc
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from grpc import StatusCode

from components.serving.engines import TENSORFLOW
from components.serving.errors import RequestError, invalid, reason
from components.serving.version import DEFAULT, Version
from components.serving.warmup import read_warmup
from components.versions import store
from components.versions.damage import changed_files
from schemas.errors import InputError, Problem, quote
from trainer.io.folders import files_below, size_and_time
from trainer.io.serving_protos import get_model_status_pb2

POLL_SECONDS = 1.0
RETRY_SECONDS = 60.0
"""A failed version is tried again after this long, and at once if its files change."""

Stamp = list[tuple[str, int, int]]


class _Failure(NamedTuple):
    refusal: RequestError
    stamp: Stamp
    time: float


class Watcher:
    """Holds the version in service, and swaps it when the folder `base` changes."""

    def __init__(
        self, base: str, name: str, report: Callable[[str], None], engine: str = TENSORFLOW
    ) -> None:
        self._engine = engine
        self.name, self._base, self.report = name, base, report
        self.current: Version
        self._served: tuple[int, Stamp] | None = None
        self._states: dict[int, str] = {}
        self._failures: dict[int, _Failure] = {}

    async def start(self) -> None:
        """Loads the first version, or raises an `InputError` if none loads."""
        if store.is_export(self._base):
            message = "is a single version. Name the folder above it, where versions have numbers."
            raise InputError(Problem(message, self._base))
        try:
            await self.poll()
        except Exception as error:  # Each kind of store has errors of its own.
            raise InputError(Problem(f"cannot be read: {reason(error)}", self._base)) from None
        if self._served is None:
            found = "no version that loads" if self._failures else "no model"
            message = (
                f"holds {found}. Name the folder that `weft run` pushed to, as in serving/NAME."
            )
            raise InputError(Problem(message, self._base))

    async def watch(self) -> None:
        """Polls the folder until it is cancelled."""
        said = None
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.poll()
                said = None
            except Exception as error:
                # A store may be out of reach for a while, and the loaded version needs no files.
                if reason(error) != said:
                    said = reason(error)
                    self.report(f"Cannot look for new versions: {said}")

    async def poll(self) -> None:
        """Looks at the folder once, and swaps the version in service if it should."""
        folders = await asyncio.to_thread(store.folders, self._base)
        if not self._served or self._served[0] != max(folders, default=None):
            # This reads every manifest, so it is left out while the highest version is served.
            folders = await asyncio.to_thread(store.servable, self._base)
        for number, folder in sorted(folders.items(), reverse=True):
            stamp = await asyncio.to_thread(_stamp, folder)
            if (number, stamp) == self._served or await self._take(number, folder, stamp):
                return
            if self._served and number == self._served[0]:
                return  # Its files were damaged after it was loaded, so the loaded copy is sound.

    def find(self, spec: Any) -> Version:
        """Returns the version that a request's `ModelSpec` asks for."""
        self._check_name(spec)
        if spec.WhichOneof("version_choice") == "version_label":
            message = f"No version has the label {quote(spec.version_label)}. Ask by number."
            raise invalid(message)
        if spec.HasField("version") and spec.version.value != self.current.number:
            message = f"Version {spec.version.value} is not in service; {self.current.number} is."
            raise RequestError(StatusCode.NOT_FOUND, message)
        return self.current

    def status(self, spec: Any) -> Any:
        """Returns the answer to TensorFlow Serving's GetModelStatus."""
        self._check_name(spec)
        numbers = sorted(self._states, reverse=True)
        if spec.HasField("version"):
            if spec.version.value not in numbers:
                raise RequestError(
                    StatusCode.NOT_FOUND, f"There is no version {spec.version.value}."
                )
            numbers = [spec.version.value]
        response = get_model_status_pb2.GetModelStatusResponse()
        for number in numbers:
            state, health = self._states[number], {}
            if state == "END" and (failure := self._failures.get(number)):
                refusal = failure.refusal
                health = {"error_code": refusal.code.value[0], "error_message": str(refusal)}
            response.model_version_status.add(version=number, state=state, status=health)
        return response

    def _check_name(self, spec: Any) -> None:
        if not spec.name:
            raise invalid(f"The request names no model. This server has {quote(self.name)}.")
        if spec.name != self.name:
            message = f"There is no model {quote(spec.name)}. This server has {quote(self.name)}."
            raise RequestError(StatusCode.NOT_FOUND, message)

    async def _take(self, number: int, folder: str, stamp: Stamp) -> bool:
        """Puts a version in service if it loads. The one before it answers until then."""
        failure = self._failures.get(number)
        if failure and failure.stamp == stamp and time.monotonic() - failure.time < RETRY_SECONDS:
            return False
        is_served = self._states.get(number) == "AVAILABLE"
        self._states[number] = "AVAILABLE" if is_served else "LOADING"
        loaded = await self._load(number, folder)
        if isinstance(loaded, RequestError):
            self._states[number] = "AVAILABLE" if is_served else "END"
            self._failures[number] = _Failure(loaded, stamp, time.monotonic())
            if not failure or str(failure.refusal) != str(loaded):
                kept = f", so version {self.current.number} stays" if self._served else ""
                self.report(f"Version {number} does not load{kept}: {loaded}")
            return False

        if self._served:
            self._states[self.current.number] = "END"
            self.report(f"Version {number} is in service, in place of {self.current.number}.")
        self._failures.pop(number, None)
        self._states[number] = "AVAILABLE"
        self.current, self._served = loaded, (number, stamp)
        return True

    async def _load(self, number: int, folder: str) -> Version | RequestError:
        stage = ""
        try:
            damage = await asyncio.to_thread(changed_files, folder)
            if damage and damage.stops_serving:
                return RequestError(StatusCode.DATA_LOSS, damage.cause)
            # Graphs hold reference cycles, so only a garbage collection frees earlier versions.
            await asyncio.to_thread(gc.collect)
            version = await asyncio.to_thread(Version, self.name, number, folder, self._engine)
            stage = "warm-up failed: "
            for method, request in await asyncio.to_thread(read_warmup, folder):
                # The warm-up file is TensorFlow's, and another engine may have fewer signatures.
                spec = (request.tasks[0] if method == "multi_inference" else request).model_spec
                if (
                    self._engine == TENSORFLOW
                    or (spec.signature_name or DEFAULT) in version.signatures
                ):
                    await getattr(version, method)(request)
        except Exception as error:
            refusal = RequestError.of(error)
            return RequestError(refusal.code, f"{stage}{refusal}")
        if damage:
            remedy = store.remedy(self._base)
            self.report(f"Version {number} loads, but is damaged: {damage.cause}. {remedy}.")
        return version


def _stamp(folder: str) -> Stamp:
    """Returns each file's size and time, which change when a version is copied or replaced."""
    return [(path, *size_and_time(path)) for path in files_below(folder)]
