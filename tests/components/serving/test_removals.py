"""What a poll does when it falls within the removal of a served version."""

import asyncio
import itertools
import os
import shutil

import pytest

from components.serving.policy import Policy
from components.serving.watcher import Watcher
from components.versions import store
from schemas.artifacts.manifests import ExportManifest
from tests import served
from trainer.io import folders

FILES = ("saved_model.pb", ExportManifest.file_name)


@pytest.fixture
def events():
    return []


@pytest.fixture
def watcher(plain, tmp_path, events):
    served.plain_versions(tmp_path, 1, 2)
    found = Watcher(str(tmp_path), "toy", events.append, policy=Policy(specific=frozenset([1, 2])))
    asyncio.run(found.start())
    return found


@pytest.mark.parametrize("order", itertools.permutations(FILES))
def test_what_is_left_of_a_version_does_not_replace_it(watcher, tmp_path, events, order):
    before = watcher.versions[1]
    for name in order:
        (tmp_path / "1" / name).unlink()
        asyncio.run(watcher.poll())
    shutil.rmtree(tmp_path / "1")
    asyncio.run(watcher.poll())
    assert watcher.versions[1] is before
    assert events == [f"Version 1 has lost {order[0]}, and is served from memory."]


def test_a_file_that_is_lost_again_is_reported_again(watcher, tmp_path, events):
    here, away = tmp_path / "1/saved_model.pb", tmp_path / "away"
    for source, target in [(here, away), (away, here), (here, away)]:
        source.rename(target)
        asyncio.run(watcher.poll())
    assert events == ["Version 1 has lost saved_model.pb, and is served from memory."] * 2


def test_a_served_version_that_no_longer_loads_is_said_to_stay(watcher, tmp_path, events):
    (tmp_path / "1/broken").touch()
    asyncio.run(watcher.poll())
    assert events == ["Version 1 does not load again, so its loaded copy stays: it is broken"]
    assert list(watcher.versions) == [2, 1]


def test_a_version_that_goes_during_a_poll_was_not_rolled_back(
    watcher, tmp_path, events, monkeypatch
):
    def list_then_remove(base, listing=store.folders):
        found = listing(base)
        shutil.rmtree(tmp_path / "1", ignore_errors=True)
        return found

    served.plain_versions(tmp_path, 3)
    monkeypatch.setattr(store, "folders", list_then_remove)
    asyncio.run(watcher.poll())
    assert list(watcher.versions) == [2, 1]
    assert [event.startswith("Version 1 has lost ") for event in events] == [True]


def test_a_file_that_goes_during_a_poll_does_not_fail_it(watcher, tmp_path, events, monkeypatch):
    def list_then_remove(folder, listing=folders.files_below):
        found = listing(folder)
        if folder == str(tmp_path / "1"):
            os.remove(f"{folder}/saved_model.pb")
        return found

    monkeypatch.setattr(folders, "files_below", list_then_remove)
    asyncio.run(watcher.poll())
    assert events == ["Version 1 has lost saved_model.pb, and is served from memory."]
