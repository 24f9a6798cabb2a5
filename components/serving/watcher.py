"""Watches one model's folder of versions, and serves those that its policy asks for.

By default that is the highest sound version that is not withdrawn.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from grpc import StatusCode

from components.base.exports import TENSORFLOW
from components.serving.errors import RequestError, invalid, reason
from components.serving.loading import load_version
from components.serving.policy import Policy
from components.serving.version import Version
from components.versions import claims, store, withdrawals
from schemas.errors import InputError, Problem, StoreError, listing, quote
from schemas.sections.base import is_uri
from trainer.io.folders import states_below
from trainer.io.serving_protos import get_model_status_pb2

POLL_SECONDS = 1.0
RETRY_SECONDS = 60.0
"""A failed version is tried again after this long, and at once if its files change."""

Stamp = dict[str, tuple[object, ...]]
"""Changes when a version's files are copied or replaced."""


class _Failure(NamedTuple):
    refusal: RequestError
    stamp: Stamp
    time: float


class Watcher:
    """Holds the versions in service, and swaps them when the folder `base` changes.

    Attributes:
        staged: The versions that stay loaded for a policy that is not yet adopted.
    """

    def __init__(
        self,
        base: str,
        name: str,
        report: Callable[[str], None],
        engine: str = TENSORFLOW,
        policy: Policy | None = None,
    ) -> None:
        self.name, self.base, self.report, self._engine = name, base, report, engine
        # One attribute, so that another thread never sees a label without its version.
        self._served: tuple[Policy, dict[int, Version]] = policy or Policy(), {}
        self.staged: list[int] = []
        self._loaded: dict[int, tuple[Version, Stamp]] = {}
        self._states: dict[int, str] = {}
        self._failures: dict[int, _Failure] = {}
        self._with_lost_files: set[int] = set()
        self._surveyed: tuple[object, dict[int, str]] | None = None
        self._checked: tuple[frozenset[int], dict[int, str]] | None = None

    @property
    def policy(self) -> Policy:
        return self._served[0]

    @property
    def versions(self) -> dict[int, Version]:
        """The versions in service by number, the highest first."""
        return self._served[1]

    @property
    def current(self) -> Version:
        """The version that answers a request that names none: the highest in service."""
        return next(iter(self.versions.values()))

    @property
    def watchers(self) -> list["Watcher"]:
        return [self]

    async def start(self) -> None:
        """Loads the first versions, or raises an `InputError` if they do not load."""
        self.adopt(self.policy, await self.prepare(self.policy))
        self.staged = []

    async def watch(self) -> None:
        """Polls the folder until it is cancelled."""
        await repeat(self.poll, self.report)

    async def poll(self) -> None:
        """Looks at the folder once, and swaps the versions in service if it should."""
        if chosen := await self._choose(self.policy):
            self.adopt(self.policy, chosen)

    async def prepare(self, policy: Policy) -> list[int]:
        """Loads what `policy` asks for, and returns the numbers to `adopt`. Nothing is swapped.

        Raises:
            InputError: If no version loads, or a pinned or labelled one would not be in service.
        """
        if await asyncio.to_thread(store.is_export, self.base):
            message = "is a single version. Name the folder above it, where versions have numbers."
            raise InputError(Problem(message, self.base))
        try:
            chosen = self.staged = await self._choose(policy)
        except StoreError as error:
            raise InputError(Problem(str(error))) from None
        except Exception as error:
            raise InputError(Problem(f"cannot be read: {reason(error)}", self.base)) from None
        for number in sorted(policy.needed.difference(chosen)):
            if failure := self._failures.get(number):
                message = f"version {number} does not load: {failure.refusal}"
            elif number in await asyncio.to_thread(store.folders, self.base):
                message = f"version {number} has a label, but is not among those to serve. Pin it."
            else:
                message = f"has no version {number}. `weft versions` lists those that it has."
            raise InputError(Problem(message, self.base))
        if not chosen:
            found = "no version that loads" if self._failures else "no model"
            remedy = "Name the folder that `weft run` pushed to, as in serving/NAME."
            raise InputError(Problem(f"holds {found}. {remedy}", self.base))
        return chosen

    def adopt(self, policy: Policy, chosen: list[int]) -> None:
        """Puts loaded versions and their labels in service, all in one step."""
        before = self.versions
        self._loaded = {number: self._loaded[number] for number in (*chosen, *self.staged)}
        self._served = policy, {number: self._loaded[number][0] for number in chosen}
        idle = {number: "LOADING" if number in self.staged else "END" for number in self._states}
        self._states = idle | dict.fromkeys(chosen, "AVAILABLE")
        new = [number for number in chosen if before.get(number) is not self.versions[number]]
        gone = [number for number in before if before[number] is not self.versions.get(number)]
        if before and new:
            self.report(f"{_are(new)} in service{f', in place of {_named(gone)}' if gone else ''}.")
        elif gone:
            self.report(f"{_are(gone)} out of service.")
        for label in (
            label for label, number in policy.labels.items() if number in {*gone} - {*new}
        ):
            self.report(f"The label {quote(label)} now has no version in service. Pin its version.")

    def watcher_of(self, name: str) -> "Watcher":
        return among([self], name)

    def find(self, spec: Any) -> Version:
        """Returns the version that a request's `ModelSpec` asks for."""
        self.watcher_of(spec.name)
        policy, versions = self._served
        if spec.WhichOneof("version_choice") == "version_label":
            if (number := policy.labels.get(spec.version_label)) is None:
                known = listing(sorted(policy.labels))
                remedy = f"The labels are: {known}." if known else "Ask by number."
                raise invalid(f"No version has the label {quote(spec.version_label)}. {remedy}")
        else:
            number = spec.version.value if spec.HasField("version") else max(versions)
        if number not in versions:
            served = f"{_named(versions)} {'is' if len(versions) == 1 else 'are'}"
            message = f"Version {number} is not in service; {served}."
            raise RequestError(StatusCode.NOT_FOUND, message)
        return versions[number]

    def status(self, spec: Any) -> Any:
        """Returns the answer to GetModelStatus. Like TensorFlow Serving's, it reads no label."""
        self.watcher_of(spec.name)
        numbers = sorted(self._states, reverse=True)
        if spec.HasField("version"):
            if spec.version.value not in numbers:
                message = f"There is no version {spec.version.value}."
                raise RequestError(StatusCode.NOT_FOUND, message)
            numbers = [spec.version.value]
        response = get_model_status_pb2.GetModelStatusResponse()
        for number in numbers:
            state, health = self._states[number], {}
            if state == "END" and (failure := self._failures.get(number)):
                refusal = failure.refusal
                health = {"error_code": refusal.code.value[0], "error_message": str(refusal)}
            response.model_version_status.add(version=number, state=state, status=health)
        return response

    async def _choose(self, policy: Policy) -> list[int]:
        """Returns the versions to serve under `policy`, the highest first, and loads them."""
        folders = await asyncio.to_thread(store.folders, self.base)
        if policy.specific:
            await self._warn_of_rollbacks(policy, folders)
            # A pinned version stays even if its files go, since nothing could stand in for it.
            return [
                number
                for number in sorted(policy.specific, reverse=True)
                if (number in folders and await self._take(number, folders[number]))
                or number in self._loaded
            ]
        numbers = sorted(folders, reverse=True)
        if numbers[: policy.latest] != list(self.versions) or policy != self.policy:
            # This reads every manifest, so it is left out while the highest versions are served.
            folders = await asyncio.to_thread(self._servable, folders)
            numbers = list(folders)
        chosen: list[int] = []
        for number in numbers:
            if len(chosen) != policy.latest and await self._take(number, folders[number]):
                chosen.append(number)
        return chosen

    def _servable(self, folders: dict[int, str]) -> dict[int, str]:
        """Asks an object store for the manifests only after a change, since each is a request."""
        if not (is_uri(self.base) and folders):
            return store.servable(self.base)
        state = folders, states_below(folders[max(folders)])
        if not self._surveyed or self._surveyed[0] != state:
            self._surveyed = state, store.servable(self.base)
        return self._surveyed[1]

    async def _warn_of_rollbacks(self, policy: Policy, folders: dict[int, str]) -> None:
        if (policy.specific, folders) != self._checked:
            self._checked = policy.specific, folders
            withdrawn = await asyncio.to_thread(withdrawals.withdrawn_numbers, folders)
            for number in sorted(policy.specific & withdrawn):
                self.report(f"Version {number} was rolled back, but is pinned and so stays.")

    async def _take(self, number: int, folder: str) -> bool:
        """Returns whether a version is loaded, after loading it if its files are new."""
        stamp, failure = await asyncio.to_thread(states_below, folder), self._failures.get(number)
        # If its files were damaged after it was loaded, the loaded copy is still sound.
        is_loaded = number in self._loaded
        # What is left of a version that is being removed may load, but has nothing new to serve.
        if is_loaded and stamp.items() <= self._loaded[number][1].items():
            self._warn_of_lost_files(number, folder, stamp)
            return True
        if failure and failure.stamp == stamp and time.monotonic() - failure.time < RETRY_SECONDS:
            return is_loaded
        if await asyncio.to_thread(_is_incomplete, folder, stamp):
            return is_loaded
        is_served = number in self.versions
        self._states[number] = "AVAILABLE" if is_served else "LOADING"
        loaded = await load_version(self.name, number, folder, self._engine)
        if isinstance(loaded, RequestError):
            self._states[number] = "AVAILABLE" if is_served else "END"
            self._failures[number] = _Failure(loaded, stamp, time.monotonic())
            if not failure or str(failure.refusal) != str(loaded):
                self.report(f"Version {number} does not load{self._kept(number)}: {loaded}")
            return is_loaded
        version, damage = loaded
        if damage:
            remedy = store.remedy(self.base)
            self.report(f"Version {number} loads, but is damaged: {damage.cause}. {remedy}.")
        self._failures.pop(number, None)
        self._with_lost_files.discard(number)
        self._loaded[number] = version, stamp
        return True

    def _warn_of_lost_files(self, number: int, folder: str, stamp: Stamp) -> None:
        lost = self._loaded[number][1].keys() - stamp.keys()
        if not lost:
            self._with_lost_files.discard(number)
        elif number not in self._with_lost_files:
            self._with_lost_files.add(number)
            name = os.path.relpath(min(lost), folder)
            self.report(f"Version {number} has lost {name}, and is served from memory.")

    def _kept(self, failed: int) -> str:
        """Returns a clause that says what answers in place of a version that does not load."""
        if failed in self.versions:
            return " again, so its loaded copy stays"
        return f", so version {self.current.number} stays" if self.versions else ""


def among(watchers: Iterable[Watcher], name: str) -> Watcher:
    """Returns the watcher of the model that a request names."""
    found = {watcher.name: watcher for watcher in watchers}
    if name in found:
        return found[name]
    known = f"This server has {listing(map(quote, found))}."
    if not name:
        raise invalid(f"The request names no model. {known}")
    raise RequestError(StatusCode.NOT_FOUND, f"There is no model {quote(name)}. {known}")


async def repeat(poll: Callable[[], Awaitable[None]], report: Callable[[str], None]) -> None:
    """Calls `poll` each second, and reports a failure once until its cause changes."""
    said = None
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await poll()
            said = None
        except Exception as error:
            # A store may be out of reach for a while, and the loaded versions need no files.
            if said != (said := reason(error)):
                report(f"Cannot look for new versions: {said}")


def _is_incomplete(folder: str, stamp: Stamp) -> bool:
    """Returns whether a push was still filling the remote folder when it was stamped."""
    if not is_uri(folder) or f"{folder}/{store.GRAPH}" in stamp:
        return False
    return claims.is_arriving(folder) or store.is_export(folder)


def _named(numbers: Iterable[int]) -> str:
    return listing(map(str, sorted(numbers)))


def _are(numbers: list[int]) -> str:
    return f"Version {numbers[0]} is" if len(numbers) == 1 else f"Versions {_named(numbers)} are"
