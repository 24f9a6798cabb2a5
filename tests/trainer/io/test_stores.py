"""The storage layer against real servers. A local folder is the reference for what it does."""

import gzip
import io
import os
import random
import subprocess
import sys
import threading
import zipfile

import pytest

from components.versions import layout
from schemas.errors import StoreError
from tests import stores
from trainer.io import access, folders, local_copies, storage
from trainer.io.digests import digest_file
from trainer.io.stores import objects
from trainer.io.stores import s3 as s3_module

NAMES = ["a.csv", "b.csv", "b.tsv", ".hidden.csv", "x/c.csv", "x/y/d.csv", "x/.z/e.csv"]
NAMES += ["[old]/f.csv", "é ü+%20&=#.csv", "xy/g.csv"]
PATTERNS = ["a.csv", "*.csv", "?.?sv", "[ab].csv", "[!a].*", "**", "**/*.csv", "x/*", "x/**"]
PATTERNS += ["*/*.csv", "x*/?.csv", "[old]/*.csv", "[old]/f.csv", ".*", "x", "none*", NAMES[-2]]


def test_a_bucket_reads_like_a_folder(bucket, tmp_path):
    for name in NAMES:
        storage.write_text(str(tmp_path / name), name)
    remote = bucket.put_folder("data", tmp_path)
    bucket.put("data/x/")  # A console marks a folder like this.
    bucket.put("data-old/a.csv")

    def seen(root):
        found = {own: storage.match(f"{root}/{own}") for own in PATTERNS}
        found["children"] = sorted(folders.children(f"{root}/x/"))
        found["below"] = folders.files_below(f"{root}/x")
        found["read"] = [storage.read_bytes(f"{root}/{name}") for name in NAMES]
        found["exist"] = [folders.exists(f"{root}/{own}") for own in ("x", "x/y", "a", "a.csv")]
        return {key: repr(value).replace(root, "") for key, value in found.items()}

    assert seen(remote) == seen(str(tmp_path))


def test_a_missing_object_is_one_kind_of_error(bucket, tmp_path):
    for root in (bucket.uri, str(tmp_path)):
        path = f"{root}/no/such.csv"
        copies = (f"{root}/copy", str(tmp_path / "other"))
        reads = [storage.read_bytes, storage.open_file, folders.size_and_time, digest_file]
        reads += [lambda path, to=to: storage.copy_file(path, to) for to in copies]
        for read in reads:
            with pytest.raises(FileNotFoundError) as caught:
                read(path)
            assert caught.value.filename == path
        assert not storage.exists(path)
        assert folders.children(f"{root}/no") == folders.files_below(f"{root}/no") == []


def test_an_object_is_a_seekable_file(bucket):
    content = random.Random(0).randbytes(5 << 20)
    with storage.create_file(f"{bucket.uri}/a.zip") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a", content)
    assert zipfile.ZipFile(io.BytesIO(bucket.get("a.zip"))).read("a") == content
    with storage.open_file(f"{bucket.uri}/a.zip") as file:
        assert zipfile.ZipFile(file).read("a") == content
    with storage.open_file(bucket.put("b.gz", gzip.compress(b"one\ntwo\n"))) as file:
        assert list(gzip.GzipFile(fileobj=file)) == [b"one\n", b"two\n"]
    with storage.open_file(bucket.put("empty")) as file:
        assert file.read(1) == file.read() == b""


def test_a_failed_write_leaves_the_earlier_object(bucket):
    path = bucket.put("a", b"earlier")
    with pytest.raises(KeyError), storage.create_file(path) as file:  # noqa: PT012
        file.write(b"half")
        raise KeyError
    storage.create_file(path).write(b"never closed")
    assert bucket.get("a") == b"earlier"


def test_a_large_object_goes_in_parts(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_module, "_ONE_REQUEST", 1 << 20)
    content = random.Random(0).randbytes(9 << 20)
    with storage.create_file(f"{s3.uri}/a") as file:
        file.write(content)
    storage.copy_file(f"{s3.uri}/a", f"{s3.uri}/b")
    storage.copy_file(f"{s3.uri}/b", str(tmp_path / "c"))
    assert objects.stat(f"{s3.uri}/b").tag.endswith('-2"')
    assert (tmp_path / "c").read_bytes() == content


def test_no_reader_gets_half_of_each_of_two_contents(s3):
    path = s3.put("a", b"1" * (3 << 20))
    before = digest_file(path)
    with storage.open_file(path) as file:
        file.read(1)
        s3.put("a", b"2" * (3 << 20))
        with pytest.raises(OSError, match="replaced while it was being read"):
            file.read()
    assert digest_file(path) != before


@pytest.mark.parametrize(
    "bucket", ["s3", pytest.param("gcs", marks=pytest.mark.slow)], indirect=True
)
def test_a_listing_goes_past_its_first_page(bucket):
    names = [f"{number:04}" for number in range(1005)]
    objects.each(bucket.put, [f"many/{name}/a" for name in names])
    assert folders.children(f"{bucket.uri}/many") == names
    # A store sorts by name, so the highest version is on the last page.
    assert layout.numbers(f"{bucket.uri}/many")[-1] == 1004
    assert len(storage.match(f"{bucket.uri}/many/*/a")) == len(names)


def test_minio_honours_both_conditions(s3):
    path = f"{s3.uri}/a"
    wins = objects.each(lambda own: objects.write_if(path, b"%d" % own, None), range(8))
    assert wins.count(True) == 1
    assert s3.get("a") == b"%d" % wins.index(True)
    tag = objects.stat(path).tag
    wins = objects.each(lambda own: objects.write_if(path, b"new %d" % own, tag), range(8))
    assert wins.count(True) == 1
    assert s3.get("a") == b"new %d" % wins.index(True)
    assert access.keeps_writers_apart(s3.uri)


def test_a_key_cannot_climb_out_of_its_local_copy(monkeypatch):
    # Amazon and Google allow such a name. Neither test server does.
    monkeypatch.setattr(objects, "below", lambda folder: {"../escaped": None})
    with (
        pytest.raises(OSError, match="no name that a file can have"),
        local_copies.of_folder("s3://bucket/model"),
    ):
        pass


def test_a_missing_bucket_is_never_an_empty_folder(bucket):
    for read in (folders.children, folders.files_below, folders.exists):
        with pytest.raises(StoreError, match=f"has no bucket {bucket.name}-typo. Create it"):
            read(f"{bucket.uri}-typo/serving")
    assert "has no bucket" in access.why_unreadable(f"{bucket.uri}-typo/a.csv")
    assert "has no bucket" in access.why_unwritable(f"{bucket.uri}-typo/serving")


def test_trying_a_store_out_leaves_nothing_in_it(bucket):
    path = bucket.put("a.csv", b"text")
    assert access.why_unwritable(f"{bucket.uri}/serving") is None
    assert access.why_unwritable(path) == f"{path} is a file. Choose a folder."
    assert access.why_unreadable(path) is access.why_unreadable(bucket.uri) is None
    assert access.why_unreadable(f"{path}x").startswith("no file matches")
    assert access.endpoint(path) == bucket.server.url
    assert bucket.keys() == ["a.csv"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "refuses the credentials"),
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "refuses the credentials"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "there are no credentials"),
        ({"AWS_PROFILE": "none"}, "Check AWS_PROFILE"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:{port}"}, "starts with http://"),
        ({"AWS_ENDPOINT_URL": "https://127.0.0.1:{port}"}, "use http:// if it has none"),
        ({"AWS_ENDPOINT_URL": "{closed}"}, "does not answer"),
    ],
)
def test_wrong_settings_are_named(s3, monkeypatch, settings, message):
    known = {"port": s3.server.url.rpartition(":")[2], "closed": stores.closed_url()}
    for name, value in settings.items():
        monkeypatch.setenv(name, value.format(**known))
    reason = access.why_unwritable(f"{s3.uri}/a")
    assert message in reason
    assert "-secret" not in reason
    assert access.why_unreadable(f"{s3.uri}/a") == reason


def test_tensorflows_name_for_the_endpoint_counts_too(s3, monkeypatch):
    s3.put("a", b"content")
    monkeypatch.setenv("S3_ENDPOINT", s3.server.url.removeprefix("http://"))
    monkeypatch.setenv("S3_USE_HTTPS", "0")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert access.endpoint(s3.uri) == s3.server.url
    assert storage.read_bytes(f"minio://{s3.name}/a") == b"content"


def test_minio_never_stands_for_amazon(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with pytest.raises(s3_module.RefusedError, match="Set AWS_ENDPOINT_URL"):
        s3_module.S3Bucket("bucket", needs_endpoint=True)  # Opening a bucket sends nothing.


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("s4://bucket/a", "Weft has no s4:// store"),
        ("s3:///a", "names no bucket"),
        ("s3://my bucket/a", "allows no such name"),
        ("s3://key:hunter2@bucket/a", "a URI holds no credentials"),
        ("gs://bucket/a", "does not answer"),
    ],
)
def test_a_uri_that_leads_nowhere_is_an_error(uri, message):
    with pytest.raises(StoreError, match=message) as caught:
        folders.children(uri)
    assert "hunter2" not in str(caught.value)
    assert message in access.why_unreadable(uri)


def test_a_store_that_has_answered_is_waited_for(s3, monkeypatch):
    path = s3.put("a", b"content")
    assert storage.exists(path)
    s3.server.kill()
    (restart := threading.Timer(1, s3.server.start)).start()
    storage.write_text(path, "later")
    restart.join()
    assert s3.get("a") == b"later"

    monkeypatch.setenv("WEFT_STORE_WAIT", "0.3")
    s3.server.kill()
    with pytest.raises(StoreError, match="does not answer"):
        storage.exists(path)


def test_a_local_path_imports_no_library_and_a_uri_no_tensorflow(s3, gcs):
    program = """
import sys
from components.versions import listing, store
from trainer.io import folders
folders.children(".")
assert not {"boto3", "google.cloud.storage"} & {*sys.modules}
assert [store.numbers(uri) for uri in sys.argv[1:]] == [[], []]
assert not {"tensorflow", "apache_beam"} & {*sys.modules}
"""
    subprocess.run([sys.executable, "-c", program, s3.uri, gcs.uri], check=True, env=os.environ)
