"""A bucket of S3, MinIO or another server with that protocol, through boto3."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import IO, Any

import boto3
from botocore import exceptions
from botocore.config import Config
from s3transfer.exceptions import RetriesExceededError

from trainer.io.stores.bucket import (
    Entry,
    Listing,
    RefusedError,
    UnavailableError,
    error_for,
    no_bucket,
    without_password,
)

_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_BAD_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
# A conflict means that another conditional write is under way, and may yet fail.
_PASSING = {"RequestTimeout", "ConditionalRequestConflict"}
_CUT_OFF = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    RetriesExceededError,
)
_ONE_REQUEST = 64 << 20
"""The size up to which an object is uploaded or copied whole. Larger ones go in parts."""


class S3Bucket:
    """A `Bucket`. With `needs_endpoint`, it refuses to fall back to Amazon's own servers."""

    def __init__(self, name: str, needs_endpoint: bool = False) -> None:
        self._name = name
        try:
            self._client = _client()
        except (exceptions.BotoCoreError, ValueError) as error:
            # This one repeats the address, which may have a password in it.
            cause = "the endpoint is invalid" if "Invalid endpoint" in str(error) else error
            raise RefusedError(
                f"S3's settings cannot be used ({cause}). Check AWS_PROFILE and AWS_ENDPOINT_URL, "
                "which starts with http:// or https://."
            ) from None
        self.endpoint = without_password(self._client.meta.endpoint_url)
        if needs_endpoint and self.endpoint.endswith(".amazonaws.com"):
            raise RefusedError("no server is named. Set AWS_ENDPOINT_URL to MinIO's address.")

    def stat(self, key: str) -> Entry:
        with self._translating():
            found = self._client.head_object(Bucket=self._name, Key=key)
        self._expect("ETag", found)
        return _entry(found["ContentLength"], found)

    def list(self, prefix: str, is_recursive: bool, most: int | None) -> Listing:
        asked = {"Bucket": self._name, "Prefix": prefix, "MaxKeys": most or 1000}
        asked |= {} if is_recursive else {"Delimiter": "/"}
        found = Listing({}, [])
        with self._translating(is_listing=True):
            for page in self._client.get_paginator("list_objects_v2").paginate(**asked):
                self._expect("IsTruncated", page)
                for own in page.get("Contents", ()):
                    found.objects[own["Key"]] = _entry(own["Size"], own)
                found.folders.extend(own["Prefix"] for own in page.get("CommonPrefixes", ()))
                if most and len(found.objects) + len(found.folders) >= most:
                    break
        return found

    def read(self, key: str) -> bytes:
        with self._translating():
            return self._client.get_object(Bucket=self._name, Key=key)["Body"].read()

    def read_range(self, key: str, start: int, end: int, tag: str) -> bytes:
        asked = {"Range": f"bytes={start}-{end - 1}", "IfMatch": tag}
        with self._translating():
            return self._client.get_object(Bucket=self._name, Key=key, **asked)["Body"].read()

    def download(self, key: str, file: IO[bytes]) -> None:
        with self._translating():
            self._client.download_fileobj(self._name, key, file)

    def upload(self, key: str, file: IO[bytes], size: int) -> None:
        with self._translating():
            if size <= _ONE_REQUEST:
                self._client.put_object(Bucket=self._name, Key=key, Body=file)
                return
            # boto3 closes the file that it is given, and the caller may have to try again.
            with io.FileIO(file.fileno(), closefd=False) as same:
                same.seek(0)
                self._client.upload_fileobj(same, self._name, key)

    def write_if(self, key: str, content: bytes, tag: str | None) -> None:
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        with self._translating():
            self._client.put_object(Bucket=self._name, Key=key, Body=content, **condition)

    def copy(self, key: str, target: str) -> None:
        source, is_small = {"Bucket": self._name, "Key": key}, self.stat(key).size <= _ONE_REQUEST
        with self._translating():
            if is_small:
                self._client.copy_object(CopySource=source, Bucket=self._name, Key=target)
            else:
                self._client.copy(source, self._name, target)

    def delete(self, key: str) -> None:
        with self._translating():
            self._client.delete_object(Bucket=self._name, Key=key)

    def _expect(self, field: str, answer: dict[str, Any]) -> None:
        """boto3 reads any page of well-formed XML, or an empty one, as a listing of nothing."""
        if field not in answer:
            raise RefusedError(
                f"{self.endpoint} does not answer as S3 does. Check AWS_ENDPOINT_URL."
            )

    @contextlib.contextmanager
    def _translating(self, is_listing: bool = False) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            raise self._answered(error.response, is_listing) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            raise RefusedError(f"there are no credentials for S3. {_KEYS}.") from None
        except exceptions.SSLError as error:
            raise RefusedError(
                f"TLS with {self.endpoint} failed ({error.kwargs['error']}). Name its certificate "
                "in AWS_CA_BUNDLE, or use http:// if it has none."
            ) from None
        except _CUT_OFF as error:
            if "Invalid header value" in str(error):
                raise RefusedError(
                    "a key or a token has a line break in it. Remove that."
                ) from None
            raise UnavailableError(
                f"{self.endpoint} does not answer. Check the server, and AWS_ENDPOINT_URL."
            ) from None
        except exceptions.ParamValidationError:
            raise RefusedError("S3 allows no such name. Write s3://BUCKET/PATH.") from None
        except exceptions.BotoCoreError as error:
            raise RefusedError(f"{str(error).rstrip('.')}.") from None

    def _answered(self, response: dict[str, Any], is_listing: bool) -> Exception:
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code, text = (response.get("Error", {}).get(key) or "" for key in ("Code", "Message"))
        if code == "NoSuchBucket" or (status == 404 and is_listing):
            return no_bucket(self.endpoint, self._name)
        if code in _BAD_KEYS:
            return RefusedError(f"{self.endpoint} refuses the credentials ({code}). {_KEYS}.")
        said = f"{self.endpoint} answers {code}: {text.rstrip('.')}."
        return error_for(503 if code in _PASSING else status, said)


def _client() -> Any:
    # Since 1.36, boto3 sends checksums in a form that older servers refuse, unless told not to.
    checksums = os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    config = Config(
        connect_timeout=5,
        max_pool_connections=32,
        request_checksum_calculation=checksums,
        retries={"mode": "standard", "total_max_attempts": 1},  # `connections.ask` repeats.
    )
    session = boto3.session.Session(region_name=os.environ.get("AWS_REGION") or None)
    return session.client("s3", endpoint_url=_tensorflows_endpoint(), config=config)


def _tensorflows_endpoint() -> str | None:
    """Returns S3_ENDPOINT, which TensorFlow I/O and KServe use, unless boto3's own is set."""
    named = os.environ.get("S3_ENDPOINT")
    if not named or os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT_URL_S3"):
        return None
    scheme = "http" if os.environ.get("S3_USE_HTTPS") == "0" else "https"
    return named if "://" in named else f"{scheme}://{named}"


def _entry(size: int, described: dict[str, Any]) -> Entry:
    # A listing has milliseconds, and an object's headers have only seconds.
    return Entry(size, int(described["LastModified"].timestamp()) * 10**9, described["ETag"])
