"""One loaded model version, with TensorFlow Serving's inference methods."""

import json
import os
from collections.abc import Callable
from typing import Any

from components.serving import engines, queries, tensors
from components.serving.batching import Batcher
from components.serving.description import DEFAULT, METADATA_FIELDS, Description
from components.serving.tensors import Arrays
from schemas.artifacts.manifests import ExportManifest
from trainer.io import storage

__all__ = ["DEFAULT", "METADATA_FIELDS", "Version"]


class Version(Description):
    """A loaded export. Open requests refer to it, so it is freed only when the last one ends."""

    def __init__(
        self, model: str, number: int, folder: str, engine: str = engines.TENSORFLOW
    ) -> None:
        self._session = engines.load(engine, folder)
        super().__init__(model, number, self._session.signatures, *_from_manifest(folder))
        self.batcher = Batcher(self._session.run, self.padded)

    async def answer(
        self, name: str, feeds: Arrays, on_part: Callable[[Arrays], None] = lambda _: None
    ) -> Arrays:
        name = name or DEFAULT
        tensors.check_shapes(feeds, self.signatures[name])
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


def _from_manifest(folder: str) -> tuple[list[str], dict[str, str]]:
    """Returns a version's labels, and the padded outputs of its lists. Another model has none."""
    try:
        manifest = json.loads(storage.read_bytes(os.path.join(folder, ExportManifest.file_name)))
        fields = [name for own in manifest.get("listed", {}).values() for name in own.values()]
        padded = {name: manifest["padded"][name] for name in fields}
        return list(manifest["vocabularies"].get("label", [])), padded
    except (OSError, ValueError, LookupError, AttributeError):
        return [], {}
