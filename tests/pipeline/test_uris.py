"""URIs as users type them, in places that take one and in places that do not."""

import http.server
import json
import threading

import pytest
from google.auth.exceptions import DefaultCredentialsError
from google.cloud import storage as google
from typer.testing import CliRunner

from components.writers.staging import staged
from pipeline.cli import app
from pipeline.cli.output import absolute
from pipeline.doctor.findings import Finding
from pipeline.scaffold import push_checks
from schemas.errors import InputError, StoreError
from schemas.spec.file import SpecFile
from tests import stores, toy
from trainer.io import access, folders, storage


def validated(folder, *overrides):
    return SpecFile(str(toy.project(folder)), overrides).validate()


def test_a_uri_may_start_with_capitals_and_end_with_slashes(tmp_path):
    assert validated(tmp_path, "push.to=S3://b/Toy//")[0].push.to == "s3://b/Toy/"


def test_a_uri_that_pathlib_has_shortened_is_no_local_folder(tmp_path):
    assert "Write s3://b/toy" in str(validated(tmp_path, "push.to=s3:/b/toy")[1][0])
    with pytest.raises(InputError, match=r"Write gs://b/a\.csv"), staged(absolute("gs:/b/a.csv")):
        pass


@pytest.mark.parametrize(
    "line",
    [
        "init train.csv --output s3://b/toy.yaml",
        "compile toy.yaml --target kubeflow --output gs://b/toy.yaml",
        "clean toy.yaml --workdir s3://b/work",
    ],
)
def test_what_stays_on_a_disk_refuses_a_uri(tmp_path, monkeypatch, line):
    monkeypatch.chdir(toy.project(tmp_path).parent)
    assert "is a URI" in str(CliRunner().invoke(app, line.split()).exception)
    assert not list(tmp_path.glob("*:"))


@pytest.mark.parametrize("typed", ["serving//toy", "serving/./toy", "/serving/toy"])
@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_doubled_slash_does_not_hide_the_versions(bucket, typed, is_enabled):
    bucket.put("serving/toy/1/saved_model.pb")
    [problem] = push_checks.unwritable(f"{bucket.uri}/{typed}", is_enabled)
    assert f"Write {bucket.uri}/serving/toy." in problem.message


def test_a_doubled_slash_stays_where_versions_have_it(gcs):
    gcs.put("serving//toy/1/saved_model.pb")
    assert not list(push_checks.unwritable(f"{gcs.uri}/serving//toy/"))


def test_a_bucket_is_no_name_for_an_output(s3):
    with pytest.raises(InputError, match="is a whole bucket"), staged(f"{s3.uri}/"):
        pass


def test_a_file_needs_no_right_to_list_its_bucket(s3, tmp_path, monkeypatch):
    from botocore import UNSIGNED

    from trainer.io.stores import s3 as module

    path, config = s3.put("a.csv", b"text,label"), module.Config
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    rules = [rule | {"Resource": f"arn:aws:s3:::{s3.name}/*"}]
    s3.client.put_bucket_policy(
        Bucket=s3.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": rules})
    )
    monkeypatch.setattr(module, "Config", lambda **own: config(signature_version=UNSIGNED, **own))
    with pytest.raises(StoreError, match="AccessDenied"):
        folders.children(s3.uri)
    assert access.why_unreadable(path) is None
    assert not list(push_checks.unusable_stores(validated(tmp_path, f"data.train={path}")[0]))


@pytest.fixture
def answering(monkeypatch):
    """Starts a web server that gives one answer to every request, and names it as both stores."""
    answer = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answer["status"])
            self.end_headers()
            self.wfile.write(answer["page"] * (self.command != "HEAD"))

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        yield answer.update
        server.shutdown()


@pytest.fixture
def logged_out(monkeypatch):
    """With an emulator the library looks for no credentials, so this stands in for finding none."""
    start = google.Client.__init__

    def starting(self, *given, credentials=None, **others):
        if credentials is None:
            raise DefaultCredentialsError
        start(self, *given, credentials=credentials, **others)

    monkeypatch.setattr(google.Client, "__init__", starting)


def test_a_public_bucket_of_google_needs_no_credentials(gcs, logged_out):
    assert storage.read_bytes(gcs.put("a", b"content")) == b"content"


@pytest.mark.parametrize("status", [401, 403])
def test_a_private_one_says_how_to_log_in(answering, logged_out, status):
    answering(status=status, page=b"{}")
    assert "there are no credentials for Google Cloud" in access.why_unreadable("gs://bucket/a")


@pytest.mark.parametrize("page", [b"", b"<html><p>Sign in</p></html>"])
def test_a_web_page_is_not_taken_for_an_empty_bucket(answering, page):
    answering(status=200, page=page)
    for read in (folders.children, storage.exists):
        with pytest.raises(StoreError, match="does not answer as S3 does"):
            read("s3://bucket/toy")


def test_a_line_break_after_a_key_is_named(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", f"{stores.KEY}\n")
    assert "line break" in access.why_unreadable(s3.uri)


def test_a_password_with_a_slash_is_not_shown(monkeypatch):
    uri = "s3://key:hunter/2+x@bucket/a"
    shown = [access.why_unreadable(uri), Finding("data", "ok", f"{uri} is bad").text]
    shown.append(Finding("data", "ok", "https://host/a.csv?Signature=hunter2 is bad").text)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "key:hunter2@127.0.0.1:1")
    shown.append(access.why_unreadable("s3://bucket/a"))
    assert not [own for own in shown if "hunter" in own]
    plain = "http://host:9000/org/model@main s3://bucket/a?.csv"
    assert Finding("data", "ok", plain).text == plain
