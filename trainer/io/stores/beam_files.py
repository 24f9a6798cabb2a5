"""Single files under any other scheme that Beam has a file system for.

That is enough for data and encoders. Versions and steps need one of Weft's own stores.
"""

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import IO, Any

from schemas.errors import StoreError
from schemas.sections.base import is_uri
from trainer.io.stores.bucket import without_password
from trainer.io.stores.connections import SCHEMES, unknown_scheme


def handles(path: str) -> bool:
    return is_uri(path) and path.partition("://")[0] not in SCHEMES


def exists(uri: str) -> bool:
    with _file_systems(uri) as beam:
        return beam.exists(uri)


def reading(uri: str) -> IO[bytes]:
    if not exists(uri):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri)
    with _file_systems(uri) as beam:
        return beam.open(uri, compression_type="uncompressed")


def writing(uri: str) -> IO[bytes]:
    with _file_systems(uri) as beam:
        return beam.create(uri, compression_type="uncompressed")


def match(pattern: str) -> dict[str, tuple[int, float]]:
    """Returns the size and the time of each file that matches, sorted by URI."""
    with _file_systems(pattern) as beam:
        found = beam.match([pattern])[0].metadata_list
    return dict(
        sorted((own.path, (own.size_in_bytes, own.last_updated_in_seconds)) for own in found)
    )


@contextlib.contextmanager
def _file_systems(uri: str) -> Iterator[Any]:
    from apache_beam.io.filesystems import FileSystems

    failure = f"{without_password(uri)} cannot be used"
    try:
        FileSystems.get_filesystem(uri)
    except (ValueError, RuntimeError):  # Beam lacks the scheme, its library or its settings.
        raise StoreError(f"{failure}: {unknown_scheme(uri)}") from None
    try:
        yield FileSystems
    except (OSError, RuntimeError) as error:
        raise StoreError(f"{failure}: {error}") from None
