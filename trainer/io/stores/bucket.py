"""What Weft needs of an object store."""

import re
from typing import IO, NamedTuple, Protocol


class Entry(NamedTuple):
    """What a store knows of one object."""

    size: int
    changed_ns: int
    tag: str
    """S3's ETag or Google's generation, which changes with the content."""


class Listing(NamedTuple):
    objects: dict[str, Entry]
    folders: list[str]
    """The prefixes, each with its final slash, at which a listing that is not recursive stopped."""


class UnavailableError(Exception):
    """The store did not answer, or said that it is in trouble. It may be back soon."""


class RefusedError(Exception):
    """The store or its library refused a request, and would refuse it again."""


class ConditionError(Exception):
    """The object was not in the state that the request named."""


class Bucket(Protocol):
    """One bucket, through its store's own library.

    Every method may be repeated safely. A missing object raises `FileNotFoundError`, and any other
    failure one of the three errors above.
    """

    endpoint: str

    def stat(self, key: str) -> Entry: ...

    def list(self, prefix: str, is_recursive: bool, most: int | None) -> Listing: ...

    def read(self, key: str) -> bytes: ...

    def read_range(self, key: str, start: int, end: int, tag: str) -> bytes:
        """Returns the bytes from `start` up to `end`, if the object still has that tag."""

    def download(self, key: str, file: IO[bytes]) -> None: ...

    def upload(self, key: str, file: IO[bytes], size: int) -> None: ...

    def write_if(self, key: str, content: bytes, tag: str | None) -> None:
        """Replaces the object with that tag or, for None, creates one that does not exist."""

    def copy(self, key: str, target: str) -> None:
        """Copies within the bucket, without downloading."""

    def delete(self, key: str) -> None: ...


def without_password(text: str) -> str:
    """Masks the credentials and the queries of the URLs in a text, so that it may be shown."""
    # A secret key may have slashes in it, and a signed URL has its secret in the query.
    text = re.sub(r"(?<=://)(?:[^/\s:]*:(?!\d+/)\S*|[^/\s]+)@", "***@", text)
    return re.sub(r"(://[^?\s]+\?)\S*=\S*", r"\1***", text)


def error_for(status: int, said: str) -> Exception:
    """Returns the error for an HTTP status, given a sentence about the store's answer."""
    if status == 404:
        return FileNotFoundError()
    if status == 412:
        return ConditionError()
    if status in (408, 429, 500, 502, 503, 504):
        return UnavailableError(f"{said} Try again later.")
    remedy = " Check the credentials, and what the bucket allows them."
    return RefusedError(said + remedy * (status in (401, 403)))


def no_bucket(endpoint: str, name: str) -> RefusedError:
    return RefusedError(f"{endpoint} has no bucket {name}. Create it, or name another.")
