"""One loaded model version, with TensorFlow Serving's inference methods."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from components.base.exports import TENSORFLOW
from components.serving import limits, queries, tensors
from components.serving.batching import Batcher
from components.serving.description import DEFAULT, METADATA_FIELDS, Description
from components.serving.loaders import LOADERS
from components.serving.tensors import Arrays
from schemas.artifacts.manifests import ExportManifest
from trainer.io import storage

__all__ = ["DEFAULT", "METADATA_FIELDS", "Version"]

_WHOLE_TEXT_TASKS = ("tag", "answer")
_WHOLE_TEXT_SIGNATURES = ("search", "search_with")


class Version(Description):
    """A loaded export. Open requests refer to it, so it is freed only when the last one ends."""

    def __init__(self, model: str, number: int, folder: str, engine: str = TENSORFLOW) -> None:
        self._session, stored = LOADERS[engine]()(folder), _Stored.read(folder)
        super().__init__(model, number, self._session.signatures, stored.labels, stored.padded)
        self._reads_whole = stored.task in _WHOLE_TEXT_TASKS
        self.batcher = Batcher(self._session.run, self.padded)

    async def answer(
        self, name: str, feeds: Arrays, on_part: Callable[[Arrays], None] = lambda _: None
    ) -> Arrays:
        name = name or DEFAULT
        tensors.check_shapes(feeds, self.signatures[name])
        if self._reads_whole or name in _WHOLE_TEXT_SIGNATURES:
            texts = (text for own in feeds.values() if own.dtype == object for text in own.flat)
            limits.check_document(max(map(len, texts), default=0))
        return await self.batcher.answer(name, feeds, name in self.by_row, on_part)

    async def predict(self, request: Any) -> Any:
        return await self._respond(queries.predict(self, request))

    async def classify(self, request: Any) -> Any:
        return await self._respond(queries.classify(self, request))

    async def regress(self, request: Any) -> Any:
        return await self._respond(queries.regress(self, request))

    async def multi_inference(self, request: Any) -> Any:
        return await self._respond(queries.multi_inference(self, request))

    async def _respond(self, query: queries.Query) -> Any:
        return query.respond(*[await self.answer(*run) for run in query.runs])


class _Stored(NamedTuple):
    """What the server needs of a version's manifest. Another SavedModel has none."""

    labels: Sequence[str] = ()
    padded: Mapping[str, str] = {}
    """The padded outputs of its lists, each with the output that has their lengths."""
    task: str = ""

    @classmethod
    def read(cls, folder: str) -> "_Stored":
        try:
            stored = json.loads(storage.read_bytes(os.path.join(folder, ExportManifest.file_name)))
            fields = [name for own in stored.get("listed", {}).values() for name in own.values()]
            padded = {name: stored["padded"][name] for name in fields}
            return cls(stored["vocabularies"].get("label", []), padded, stored["task"]["type"])
        except (OSError, ValueError, LookupError, AttributeError, TypeError):
            return cls()
