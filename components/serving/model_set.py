"""Serves the models of a `models.config`, and follows the changes to that file."""

import asyncio
from collections.abc import Callable

from components.base.exports import TENSORFLOW
from components.serving.errors import reason
from components.serving.model_config import ModelConfig, parse_config
from components.serving.watcher import Watcher, among, repeat
from schemas.errors import InputError, Problem
from trainer.io import storage


class ModelSet:
    """A changed file takes effect as a whole, once all that it asks for is loaded."""

    def __init__(self, path: str, report: Callable[[str], None], engine: str = TENSORFLOW) -> None:
        self.report, self._path, self._engine = report, path, engine
        self.watchers: list[Watcher] = []
        self._config: dict[str, ModelConfig] = {}
        self._prepared: dict[tuple[str, str], Watcher] = {}
        self._seen, self._refusal = b"", ""

    async def start(self) -> None:
        """Loads every model, or raises an `InputError` if one cannot be served as the file says."""
        await self._apply(parse_config(await self._read(), self._path))

    async def watch(self) -> None:
        """Polls the file and each model's folder until it is cancelled."""
        await repeat(self.poll, self.report)

    async def poll(self) -> None:
        await self._reload()
        failures = []
        for watcher in self.watchers:
            try:
                await watcher.poll()
            except Exception as error:  # One store's failure must not freeze the other models.
                failures.append(f"{watcher.name}: {reason(error)}")
        if failures:
            raise OSError("; ".join(failures))

    def watcher_of(self, name: str) -> Watcher:
        return among(self.watchers, name)

    async def _reload(self) -> None:
        try:
            # A file that is being written may list only its first models, so it must stand still.
            before, self._seen = self._seen, await self._read()
            if before != self._seen:
                return
            if (config := parse_config(self._seen, self._path)) != self._config:
                await self._apply(config)
                self.report(f"The changes to {self._path} are in effect.")
            self._refusal, self._prepared = "", {}
            for watcher in self.watchers:
                watcher.staged = []
        except Exception as error:
            if self._refusal != (refusal := reason(error)):
                self.report(f"The models stay as they are: {refusal}")
            self._refusal = refusal

    async def _read(self) -> bytes:
        try:
            return await asyncio.to_thread(storage.read_bytes, self._path)
        except OSError as error:
            message = f"cannot be read: {error.strerror or reason(error)}."
            raise InputError(Problem(message, self._path)) from None

    async def _apply(self, config: dict[str, ModelConfig]) -> None:
        # What was loaded for a refused file is kept, since the file is tried again each second.
        known = self._prepared | {(own.name, own.base): own for own in self.watchers}
        self._prepared = {
            (name, own.base): known.get((name, own.base)) or self._watcher(name, own)
            for name, own in config.items()
        }
        watchers = list(self._prepared.values())
        chosen = [await own.prepare(config[own.name].policy) for own in watchers]
        for watcher, numbers in zip(watchers, chosen, strict=True):
            watcher.adopt(config[watcher.name].policy, numbers)
            watcher.staged = []
        self.watchers, self._config, self._prepared = watchers, config, {}

    def _watcher(self, name: str, config: ModelConfig) -> Watcher:
        def report(message: str) -> None:
            self.report(f"{name}: {message}")

        return Watcher(config.base, name, report, self._engine, config.policy)
