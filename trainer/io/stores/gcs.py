"""A bucket of Google Cloud Storage, through its own client library."""

import contextlib
import os
from collections.abc import Iterator
from typing import IO, Any

import requests
import urllib3
from google.api_core import exceptions
from google.auth import exceptions as auth_exceptions
from google.cloud import storage

from trainer.io.stores.bucket import (
    Entry,
    Listing,
    RefusedError,
    UnavailableError,
    error_for,
    no_bucket,
    without_password,
)

_LOG_IN = "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"
_LOGGED_OUT = f"there are no credentials for Google Cloud. {_LOG_IN}."
_CUT_OFF = (
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    auth_exceptions.TransportError,
    ConnectionError,
)
_ONCE: dict[str, Any] = {"retry": None, "timeout": (5, 60)}
"""The library would repeat a request for two minutes. `connections.ask` decides that instead."""


class GcsBucket:
    """A `Bucket`."""

    def __init__(self, name: str) -> None:
        try:
            client, self._is_anonymous = storage.Client(project=None), False
        except auth_exceptions.GoogleAuthError:
            if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
                raise RefusedError(_LOGGED_OUT) from None
            # A public bucket needs none.
            client, self._is_anonymous = storage.Client.create_anonymous_client(), True
        try:
            self._bucket = client.bucket(name)
        except ValueError:
            raise RefusedError("no bucket can have that name. Write gs://BUCKET/PATH.") from None
        self.endpoint = without_password(client.api_endpoint)

    def stat(self, key: str) -> Entry:
        blob = self._bucket.blob(key)
        with self._translating():
            blob.reload(**_ONCE)
        return _entry(blob)

    def list(self, prefix: str, is_recursive: bool, most: int | None) -> Listing:
        delimiter = None if is_recursive else "/"
        with self._translating(is_listing=True):
            blobs = self._bucket.list_blobs(most, prefix=prefix, delimiter=delimiter, **_ONCE)
            objects = {blob.name: _entry(blob) for blob in blobs}
        return Listing(objects, sorted(blobs.prefixes))

    def read(self, key: str) -> bytes:
        with self._translating():
            return self._bucket.blob(key).download_as_bytes(raw_download=True, **_ONCE)

    def read_range(self, key: str, start: int, end: int, tag: str) -> bytes:
        asked = {"start": start, "end": end - 1, "if_generation_match": int(tag), "checksum": None}
        with self._translating():
            return self._bucket.blob(key).download_as_bytes(raw_download=True, **asked, **_ONCE)

    def download(self, key: str, file: IO[bytes]) -> None:
        with self._translating():
            self._bucket.blob(key).download_to_file(file, raw_download=True, **_ONCE)

    def upload(self, key: str, file: IO[bytes], size: int) -> None:
        with self._translating():
            self._bucket.blob(key).upload_from_file(file, size=size, **_ONCE)

    def write_if(self, key: str, content: bytes, tag: str | None) -> None:
        generation = int(tag or 0)  # 0 stands for no object.
        with self._translating():
            blob = self._bucket.blob(key)
            blob.upload_from_string(content, if_generation_match=generation, **_ONCE)

    def copy(self, key: str, target: str) -> None:
        with self._translating():
            self._bucket.copy_blob(self._bucket.blob(key), self._bucket, target, **_ONCE)

    def delete(self, key: str) -> None:
        with self._translating():
            self._bucket.delete_blob(key, **_ONCE)

    @contextlib.contextmanager
    def _translating(self, is_listing: bool = False) -> Iterator[None]:
        try:
            yield
        except exceptions.GoogleAPICallError as error:
            raise self._answered(error, is_listing) from None
        except _CUT_OFF:
            named = ", and STORAGE_EMULATOR_HOST" * ("STORAGE_EMULATOR_HOST" in os.environ)
            message = f"{self.endpoint} does not answer. Check the network{named}."
            raise UnavailableError(message) from None
        except auth_exceptions.GoogleAuthError as error:
            if self._is_anonymous:  # After a 401, the library tries to refresh them.
                raise RefusedError(_LOGGED_OUT) from None
            raise RefusedError(f"the credentials do not work ({error}). {_LOG_IN}.") from None

    def _answered(self, error: Any, is_listing: bool) -> Exception:
        status = int(error.code or 0)
        if status == 404 and is_listing:
            return no_bucket(self.endpoint, self._bucket.name)
        if status == 403 and self._is_anonymous:
            return RefusedError(_LOGGED_OUT)
        text = " ".join(str(error.message).split())[:300].rstrip(".")
        return error_for(status, f"{self.endpoint} answers {status}: {text}.")


def _entry(blob: Any) -> Entry:
    return Entry(blob.size, int(blob.updated.timestamp() * 10**6) * 1000, str(blob.generation))
