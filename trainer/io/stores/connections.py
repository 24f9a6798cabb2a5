"""Opens the bucket of a URI, and sends it requests until it answers.

A store's library is imported only when one of its URIs is used.
"""

import errno
import functools
import itertools
import logging
import os
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from schemas.errors import StoreError
from trainer.io.stores.bucket import Bucket, RefusedError, UnavailableError, without_password

SCHEMES = ("s3", "minio", "gs")
WAIT_VARIABLE = "WEFT_STORE_WAIT"
"""Names how many seconds a request waits for a store that has answered before, and is now gone."""
_WAIT_SECONDS = 120
_LEAST_ATTEMPTS = 3
_SETTINGS = ("AWS_", "S3_", "GOOGLE_", "STORAGE_")
_OPENING = threading.Lock()

Answer = TypeVar("Answer")


@dataclass
class _Connection:
    bucket: Bucket
    has_answered: bool = False


def split(uri: str) -> tuple[str, str]:
    """Returns the URI of the bucket, and the key within it."""
    scheme, _, rest = uri.partition("://")
    name, _, key = rest.partition("/")
    return f"{scheme}://{name}", key


def unknown_scheme(uri: str) -> str:
    scheme = uri.partition("://")[0]
    return f"Weft has no {scheme}:// store. Give a path, or s3://, minio:// or gs://."


def ask(uri: str, action: str, request: Callable[[Bucket, str], Answer]) -> Answer:
    """Calls `request` with the bucket and the key of `uri`.

    A store that has never answered is probably misnamed, so that fails within a second. One that
    has gone away is waited for, since an hour of training may hang on the request.

    Args:
        uri: An object or a prefix.
        action: What is done to it, for a message: "read", "listed" or "written".
        request: It may be called several times.

    Raises:
        FileNotFoundError: If the object does not exist.
        StoreError: If the store cannot be reached or refuses.
    """
    try:
        connection = _connection(uri)
        return _patiently(connection, lambda: request(connection.bucket, split(uri)[1]))
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri) from None
    except (RefusedError, UnavailableError) as error:
        raise StoreError(without_password(f"{uri} cannot be {action}: {error}")) from None


def endpoint(uri: str) -> str:
    """Returns the address that requests for `uri` go to, or "" if its settings cannot be used."""
    try:
        return _connection(uri).bucket.endpoint
    except RefusedError:
        return ""


def _connection(uri: str) -> _Connection:
    settings = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_SETTINGS))
    with _OPENING:
        return _connect(split(uri)[0], settings, os.getpid())


def _patiently(connection: _Connection, request: Callable[[], Answer]) -> Answer:
    started, attempts = time.monotonic(), itertools.count(1)
    while True:
        try:
            answer = request()
        except FileNotFoundError:
            connection.has_answered = True
            raise
        except UnavailableError as error:
            attempt, seconds = next(attempts), _wait_seconds() * connection.has_answered
            if attempt >= _LEAST_ATTEMPTS and time.monotonic() - started >= seconds:
                # Whatever cleans up after the failure should not wait all over again.
                connection.has_answered = False
                raise
            if attempt == _LEAST_ATTEMPTS:
                logging.warning("%s Waiting up to %g seconds.", error, seconds)
            time.sleep(min(0.05 * 2 ** min(attempt, 10), 4) * random.uniform(0.5, 1))
        else:
            connection.has_answered = True
            return answer


def _wait_seconds() -> float:
    try:
        return float(os.environ.get(WAIT_VARIABLE) or _WAIT_SECONDS)
    except ValueError:
        raise StoreError(f"{WAIT_VARIABLE} should be a number of seconds.") from None


@functools.lru_cache(maxsize=16)
def _connect(root: str, settings: object, process: int) -> _Connection:
    """Connects anew if the settings have changed, as in a notebook, and after a fork."""
    scheme, _, name = root.partition("://")
    if scheme not in SCHEMES:
        raise RefusedError(unknown_scheme(root))
    if "@" in name or ":" in name:
        raise RefusedError(
            f"a URI holds no credentials or server. Write {scheme}://BUCKET/PATH, and put those in "
            "the environment."
        )
    if not name:
        raise RefusedError(f"it names no bucket. Write {scheme}://BUCKET/PATH.")
    if scheme == "gs":
        from trainer.io.stores.gcs import GcsBucket

        return _Connection(GcsBucket(name))
    from trainer.io.stores.s3 import S3Bucket

    return _Connection(S3Bucket(name, needs_endpoint=scheme == "minio"))
