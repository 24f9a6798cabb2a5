"""What happens to a folder of versions while a rollback or an unfinished push is at work in it."""

import errno
import os

import pytest

from components.versions import identity, publishing, server_config, store, store_pushes
from schemas.errors import RunError
from tests import fake_versions
from tests.fake_versions import push
from tests.killed_pushes import killed_before
from trainer.io import folders, storage
from trainer.io.stores import objects


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {own: fake_versions.export(folder / str(own), own) for own in range(1, 4)}


def before_the_next_survey(monkeypatch, event):
    """A survey reads every file of a version, so much can happen during one."""
    survey = store.survey

    def slow(base):
        monkeypatch.setattr(store, "survey", survey)
        event()
        return survey(base)

    monkeypatch.setattr(store, "survey", slow)


@pytest.mark.parametrize("event", ["local push", "push", "claim", "finish"])
def test_no_push_slips_under_a_rollback_without_being_withdrawn(
    request, tmp_path, models, monkeypatch, event
):
    base = f"{tmp_path if event == 'local push' else request.getfixturevalue('s3').uri}/toy"
    push(models[1], base), push(models[2], base)

    def claim():
        with killed_before("copied", "saved_model.pb"):
            push(models[3], base)

    if event == "finish":
        claim()
    events = {"claim": claim, "finish": lambda: store_pushes.finish_all(base)}
    before_the_next_survey(monkeypatch, events.get(event, lambda: push(models[3], base)))
    with pytest.raises(RunError, match="Nothing was rolled back"):
        publishing.roll_back(base, 1)
    assert publishing.roll_back(base, 1) == (f"{base}/4", 1)
    assert list(store.servable(base)) == [4, 1]
    assert "was version 3" in fake_versions.refusal(push(models[3], base))


@pytest.mark.parametrize("name", [fake_versions.VARIABLES, "release.json"])
def test_an_upload_that_has_lost_a_file_is_not_put_in_service(s3, models, name):
    base = f"{s3.uri}/toy"
    push(models[1], base)
    with killed_before("copied", fake_versions.VARIABLES):
        push(models[2], base)
    [lost] = [key for key in s3.keys("toy/.pushes/") if key.endswith(name)]
    s3.client.delete_object(Bucket=s3.name, Key=lost)
    assert store_pushes.finish_all(base) == []
    assert b"versions: 1 " in s3.get("toy/models.config")
    assert store.survey(base) == store.Service(f"{base}/1", {})
    assert push(models[2], base).version == f"{base}/3"


def test_the_pin_moves_in_a_mounted_or_copied_bucket_too(s3, models, tmp_path):
    base, mount = f"{s3.uri}/toy", str(tmp_path / "toy")
    push(models[1], base), push(models[2], base)
    folders.copy(base, mount)
    publishing.roll_back(mount, None)
    moved = s3.get("toy/models.config").replace(b"versions: 2 ", b"versions: 3 ")
    assert storage.read_bytes(f"{mount}/{server_config.FILE}") == moved


def test_a_full_temporary_folder_is_not_taken_for_other_weights(s3, models, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    # Other weights would pass for a model that was never withdrawn.
    export = s3.put_folder("toy/1", models[1])
    monkeypatch.setattr(objects, "download", full)
    for read in (lambda: identity.weights_digest(export), lambda: store.survey(f"{s3.uri}/toy")):
        with pytest.raises(RunError, match=r"No space left on device.*TMPDIR"):
            read()
