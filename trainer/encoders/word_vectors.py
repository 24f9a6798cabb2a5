"""Pretrained word vectors, as VectorImport stores them."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from schemas.artifacts.manifests import VectorsManifest
from trainer.io import storage

_TABLE = "vectors.npy"


@dataclass(frozen=True)
class WordVectors:
    folder: str | None = None
    """The folder that `store` wrote, or None if there are no pretrained vectors."""

    @staticmethod
    def store(folder: str, vectors: Mapping[str, np.ndarray]) -> None:
        table = np.stack(list(vectors.values()))
        storage.write_manifest(folder, VectorsManifest(words=list(vectors), size=table.shape[1]))
        with storage.create_file(os.path.join(folder, _TABLE)) as file:
            np.lib.format.write_array(file, table, allow_pickle=False)

    @functools.cached_property
    def manifest(self) -> VectorsManifest:
        if self.folder is None:
            return VectorsManifest(words=[], size=0)
        return storage.read_manifest(self.folder, VectorsManifest)

    @property
    def weight_files(self) -> list[str]:
        return [os.path.join(self.folder, _TABLE)] if self.folder else []

    def described(self) -> str:
        """Returns the manifest as JSON."""
        return self.manifest.as_json()

    def table(self) -> np.ndarray:  # [words, size]
        with storage.open_file(self.weight_files[0]) as file:
            return np.lib.format.read_array(file)
