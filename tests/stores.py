"""Buckets on a real MinIO and on an emulator of Google Cloud Storage, as fixtures."""

import http.client
import os
import socket
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tests import servers

KEY, SECRET = "dummy-key", "dummy-secret"
_CLOSED = socket.socket()


def keep_off_the_cloud():
    """Leaves no test, and no process that one starts, a way to a cloud or its metadata service."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "S3_", "GOOGLE_"))]:
        del os.environ[name]
    _CLOSED.bind(("127.0.0.1", 0))  # It never listens, so every connection is refused.
    os.environ.update(
        AWS_ENDPOINT_URL=closed_url(),
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        STORAGE_EMULATOR_HOST=closed_url(),
        NO_GCE_CHECK="true",  # for google-auth, and for TensorFlow's own client
    )


def closed_url():
    return f"http://127.0.0.1:{_CLOSED.getsockname()[1]}"


class _Minio(servers.Server):
    def is_ready(self):
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=10)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


@dataclass
class Bucket:
    """An empty bucket. Its methods go straight to the store's library, and not through Weft."""

    uri: str
    server: servers.Server
    client: Any

    @property
    def name(self):
        return self.uri.partition("://")[2]

    @property
    def is_s3(self):
        return self.uri.startswith("s3://")

    def put(self, key, content=b""):
        if self.is_s3:
            self.client.put_object(Bucket=self.name, Key=key, Body=content)
        else:
            self.client.bucket(self.name).blob(key).upload_from_string(content)
        return f"{self.uri}/{key}"

    def put_folder(self, prefix, folder):
        for path in (own for own in Path(folder).rglob("*") if own.is_file()):
            self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"{self.uri}/{prefix}"

    def get(self, key):
        if self.is_s3:
            return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()
        return self.client.bucket(self.name).blob(key).download_as_bytes()

    def keys(self, prefix=""):
        if not self.is_s3:
            return sorted(blob.name for blob in self.client.list_blobs(self.name, prefix=prefix))
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=prefix
        )
        return [own["Key"] for page in pages for own in page.get("Contents", ())]


def minio_server(folder):
    line, port = [servers.program("minio"), "server", "--quiet"], servers.free_port()
    line += ["--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs", folder / "data"]
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
    # MINIO_CI_CD lets it use a folder on the system's own disk.
    environment = {f"MINIO_{name}": own for name, own in {**settings, "CI_CD": "1"}.items()}
    return _Minio(line, port, folder / "log", **environment)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    server = minio_server(tmp_path_factory.mktemp("minio"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def gcs_emulator(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("gcs"), servers.free_port()
    line = [sys.executable, Path(__file__).with_name("gcs_emulator.py"), "start", "--quiet"]
    line += ["--in-memory", "--host", "127.0.0.1", "--port", port]
    server = servers.Server(line, port, folder / "log")
    yield server
    server.kill()


@pytest.fixture
def s3(minio, monkeypatch):
    import boto3

    minio.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    client, name = boto3.client("s3", endpoint_url=minio.url), f"b{uuid.uuid4().hex[:8]}"
    client.create_bucket(Bucket=name)
    return Bucket(f"s3://{name}", minio, client)


@pytest.fixture
def gcs(gcs_emulator, monkeypatch):
    from google.cloud import storage

    gcs_emulator.start()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs_emulator.url)
    client, name = storage.Client(project="toy"), f"b{uuid.uuid4().hex[:8]}"
    client.create_bucket(name)
    return Bucket(f"gs://{name}", gcs_emulator, client)


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    return request.getfixturevalue(request.param)
