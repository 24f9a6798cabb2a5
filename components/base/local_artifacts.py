"""Runs a step on local copies of its artifacts, where TensorFlow cannot open the originals.

Weft's own steps read and write through the storage layer. TFX's stock steps, and the saving of a
model, hand their paths to TensorFlow.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator

from tfx import types

from trainer.io import folders
from trainer.io.local_copies import is_beyond_tensorflow


@contextlib.contextmanager
def on_this_machine(
    inputs: Iterable[types.Artifact | None], outputs: Iterable[types.Artifact]
) -> Iterator[dict[str, str]]:
    """Points remote artifacts at local folders for the block, and then uploads the outputs.

    Yields:
        The URI that each local folder stands for. It is empty if TensorFlow can open them all.
    """
    read, written = (
        [own for own in side if own is not None and is_beyond_tensorflow(own.uri)]
        for side in (inputs, outputs)
    )
    if not read and not written:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="weft-") as scratch:
        uris: dict[str, str] = {}
        try:
            for number, artifact in enumerate([*read, *written]):
                folders.make(local := os.path.join(scratch, str(number)))
                if number < len(read):
                    folders.copy(artifact.uri, local)
                uris[local], artifact.uri = artifact.uri, local
            yield uris
            for artifact in written:
                folders.copy(artifact.uri, uris[artifact.uri])
        finally:
            for artifact in [*read, *written]:
                artifact.uri = uris.get(artifact.uri, artifact.uri)
