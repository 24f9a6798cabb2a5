"""Lets TFX's launcher make and find the steps' folders in a store that TensorFlow cannot open."""

import io
from typing import IO, Any

from tfx.dsl.io import filesystem, filesystem_registry

from trainer.io import folders, storage
from trainer.io.local_copies import is_beyond_tensorflow
from trainer.io.stores import objects

_BEFORE_TENSORFLOW = 5


class _Store(filesystem.Filesystem):
    """The calls that the launcher makes. Stock steps, which make others, get local copies."""

    exists = staticmethod(folders.exists)
    isdir = staticmethod(folders.is_folder)
    listdir = staticmethod(folders.children)
    remove = staticmethod(folders.remove_file)
    rmtree = staticmethod(folders.remove)

    @staticmethod
    def open(name: str, mode: str = "r") -> IO[Any]:
        file = storage.create_file(name) if "w" in mode else storage.open_file(name)
        return file if "b" in mode else io.TextIOWrapper(file, "utf-8")

    @staticmethod
    def makedirs(path: str) -> None:
        # TFX reuses no output whose folder is missing, and some outputs hold no file.
        if "/.system/" not in path:
            objects.upload(path.rstrip("/") + "/", io.BytesIO())


def register(root: str) -> None:
    """Has TFX use Weft's storage layer for the scheme of a pipeline's root, if it needs to."""
    if is_beyond_tensorflow(root):
        schemes = [root.partition("://")[0] + "://"]
        plugin = type("Store", (_Store,), {"SUPPORTED_SCHEMES": schemes})
        filesystem_registry.DEFAULT_FILESYSTEM_REGISTRY.register(plugin, _BEFORE_TENSORFLOW)
