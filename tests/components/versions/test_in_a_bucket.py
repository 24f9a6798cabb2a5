"""Pushes and rollbacks in an object store: killed, racing, and after earlier releases."""

import concurrent.futures
import itertools
import signal
import subprocess
import sys
import threading

import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from components.evaluation.scorer.baseline import find_baseline
from components.versions import claims, publishing, server_config, store
from components.versions.damage import changed_files
from components.versions.listing import list_versions
from schemas.errors import RunError, StoreError
from tests import fake_versions
from tests.fake_versions import push
from tests.killed_pushes import killed_at, killed_before
from trainer.io import folders, local_copies
from trainer.io.exported import Exported
from trainer.io.stores import objects


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Exports by their one weight, which is also what they answer for a text of one letter."""
    folder = tmp_path_factory.mktemp("models")
    return {own: fake_versions.export(folder / str(own), own) for own in range(1, 7)}


def weight(folder):
    return Exported(folder).answer({"text": ["a"]})["score"][0]


def pinned(bucket, name="toy"):
    """Returns the folder that TensorFlow Serving would load with the stored models.config."""
    config = text_format.Parse(bucket.get(f"{name}/models.config"), ModelServerConfig())
    [entry] = config.model_config_list.config
    [number] = entry.model_version_policy.specific.versions
    return f"{entry.base_path}/{number}"


def test_pushes_and_a_rollback_move_the_pin(bucket, models):
    base = f"{bucket.uri}/toy"
    assert [push(models[own], base).version for own in (1, 2, 2)] == [f"{base}/{n}" for n in "122"]
    assert (pinned(bucket), weight(pinned(bucket))) == (f"{base}/2", 2)
    assert publishing.roll_back(f"{base}/", None) == (f"{base}/3", 1)
    assert (pinned(bucket), weight(pinned(bucket))) == (f"{base}/3", 1)
    listed = [(own["in_service"], own["withdrawn"]) for own in list_versions(base)]
    assert listed == [(False, False), (False, True), (True, False)]
    assert "was version 2, which was rolled back" in fake_versions.refusal(push(models[2], base))
    assert bucket.keys("toy/.p") == [f"toy/.pushes/{number}.claim" for number in "123"]


@pytest.mark.parametrize(
    "bucket", ["s3", pytest.param("gcs", marks=pytest.mark.slow)], indirect=True
)
def test_wherever_a_push_is_killed_the_pinned_version_is_whole(bucket, models):
    states = set()
    for count in itertools.count():
        base = f"{bucket.uri}/toy{count}"
        push(models[1], base)
        with killed_at(count):
            push(models[2], base)
        pin = pinned(bucket, f"toy{count}")
        assert changed_files(pin) is None
        assert store.model_digest(pin) == store.model_digest(models[int(pin[-1])])
        assert not store.survey(base).damaged
        states.add((max(store.numbers(base)), store.in_service(base)[-1], pin[-1]))

        assert push(models[2], base).version == pinned(bucket, f"toy{count}") == f"{base}/2"
        assert changed_files(f"{base}/2") is None
        if pin.endswith("2"):
            break
        assert not claims.uploads(base)
    # The highest folder, the version in service and the pin, in every order that can occur.
    every = {(1, "1", "1"), (2, "1", "1"), (2, "2", "1"), (2, "2", "2")}
    assert states == every


def test_a_process_that_gets_sigkill_in_mid_copy_is_finished_by_the_next_push(s3, models):
    base = f"{s3.uri}/toy"
    push(models[1], base)
    program = """
import os, signal, sys
from components.versions import store_pushes
from trainer.io import folders
from trainer.io.stores import objects
copy = objects.copy
def dying(source, target):
    if target.endswith("saved_model.pb"):
        os.kill(os.getpid(), signal.SIGKILL)
    copy(source, target)
objects.copy = dying
store_pushes.push(sys.argv[1], 2, lambda upload: folders.copy(sys.argv[2], upload))
"""
    ended = subprocess.run([sys.executable, "-c", program, base, models[2]], check=False)
    assert ended.returncode == -signal.SIGKILL
    assert pinned(s3) == store.in_service(base) == f"{base}/1"
    assert [own.get("unfinished") for own in list_versions(base)] == [None, True]
    # The killed push had passed the gate, so the next model has to be compared with it.
    with pytest.raises(RunError, match="Another version went into service"):
        push(models[3], base)
    assert weight(pinned(s3)) == 2
    assert push(models[3], base).version == pinned(s3) == f"{base}/3"


def test_a_rollback_goes_above_an_unfinished_push_and_withdraws_it(s3, models):
    base = f"{s3.uri}/toy"
    push(models[1], base), push(models[2], base)
    with killed_before("copied", "saved_model.pb"):
        push(models[3], base)
    assert publishing.roll_back(base, None) == (pinned(s3), 1) == (f"{base}/4", 1)
    assert list(store.servable(base)) == [4, 1]
    assert "was version 3" in fake_versions.refusal(push(models[3], base))


@pytest.mark.parametrize("write", [("copied", "saved_model.pb"), ("written", "models.config")])
def test_repeating_a_killed_rollback_goes_no_further_back(s3, models, write):
    base = f"{s3.uri}/toy"
    for own in (1, 2, 3):
        push(models[own], base)
    with killed_before(*write):
        publishing.roll_back(base, None)
    # Until the rollback is whole, it withdraws nothing.
    assert store.in_service(base) == f"{base}/{3 if write[0] == 'copied' else 4}"
    assert not list_versions(base)[-1]["withdrawn"]
    assert publishing.roll_back(base, None) == (pinned(s3), 2) == (f"{base}/4", 2)


def test_of_racing_pushes_exactly_one_goes_into_service(bucket, models, monkeypatch):
    base = f"{bucket.uri}/toy"
    first = push(models[1], base)
    assert not first.warnings
    write_if, together = objects.write_if, threading.Barrier(5)

    def at_once(uri, content, tag):
        # Each has seen that the number is free, so only the store's condition can part them.
        together.wait(60) if uri.endswith(".claim") else None
        return write_if(uri, content, tag)

    monkeypatch.setattr(objects, "write_if", at_once)
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        runs = {
            own: pool.submit(publishing.publish, models[own], base, {}, first.version)
            for own in range(2, 7)
        }
    [winner] = [own for own, run in runs.items() if not run.exception()]
    assert all(
        "Another version" in str(run.exception()) for run in runs.values() if run.exception()
    )
    assert (store.numbers(base), weight(pinned(bucket))) == ([1, 2], winner)
    assert store.model_digest(f"{base}/2") == store.model_digest(models[winner])
    assert not claims.uploads(base)


def test_a_store_that_ignores_conditions_takes_pushes_with_a_warning(gcs, models):
    gcs.client.create_bucket(f"{gcs.name}-lax")
    base = f"{gcs.uri}-lax/toy"
    assert "ignores conditional writes" in push(models[1], base).warnings[0]
    assert push(models[2], base).version == f"{base}/2"


def test_a_claim_whose_answer_was_lost_still_counts(s3, models, monkeypatch):
    write_if = objects.write_if
    monkeypatch.setattr(objects, "write_if", lambda *given: [write_if(*given), write_if(*given)][1])
    assert push(models[1], f"{s3.uri}/toy").version == pinned(s3) == f"{s3.uri}/toy/1"


def test_only_the_marked_number_of_an_edited_config_moves_and_never_back(s3, models):
    base = f"{s3.uri}/toy"
    push(models[1], base)
    edited = s3.get("toy/models.config").replace(base.encode(), b"/mounted/toy")
    edited = edited.replace(b"specific {", b"specific {\n versions: 1  # ours") + b"# ours too\n"
    s3.put("toy/models.config", edited)
    push(models[2], base)
    server_config.pin(base, 1)
    assert s3.get("toy/models.config") == edited.replace(b"1  # moved", b"2  # moved")


def test_a_pin_that_can_never_be_written_is_an_error(s3, monkeypatch):
    monkeypatch.setattr(objects, "write_if", lambda *_: False)
    with pytest.raises(StoreError, match="still pins an earlier version"):
        server_config.pin(f"{s3.uri}/toy", 1)


def test_a_number_is_not_used_again_after_its_folder_is_deleted(s3, models):
    base = f"{s3.uri}/toy"
    push(models[1], base), push(models[2], base)
    folders.remove(f"{base}/2")
    assert push(models[1], base).version == pinned(s3) == f"{base}/1"
    assert push(models[3], base).version == f"{base}/3"


def test_what_an_earlier_release_pushed_keeps_working(bucket, models, tmp_path):
    push(models[1], tmp_path / "toy"), push(models[2], tmp_path / "toy")
    fake_versions.as_first_released(tmp_path / "toy")
    base, config = bucket.put_folder("toy", tmp_path / "toy"), bucket.get("toy/models.config")
    for foreign in ("toy/", "toy/2/", "toy/2/variables/", "toy/0/notes.txt", "toy/logs/a"):
        bucket.put(foreign)
    assert store.survey(base) == store.Service(f"{base}/2", {})
    assert not push(models[2], base).is_new
    pushed = push(models[3], base)
    assert pushed.version == f"{base}/3"
    assert "models.config pins no version" in pushed.warnings[0]
    assert publishing.roll_back(base, 1) == (f"{base}/4", 1)
    assert bucket.get("toy/models.config") == config
    folders.remove_file(f"{base}/models.config")
    push(models[1], base)
    assert pinned(bucket) == f"{base}/4"


def test_an_outage_is_neither_damage_nor_an_empty_folder(s3, models, monkeypatch):
    base, of_folder = f"{s3.uri}/toy", local_copies.of_folder
    push(models[1], base)
    monkeypatch.setenv("WEFT_STORE_WAIT", "0")
    # It goes just as the gate starts to load its baseline.
    monkeypatch.setattr(local_copies, "of_folder", lambda own: s3.server.kill() or of_folder(own))
    for read in (lambda own: find_baseline(own, models[2]), store.survey, list_versions):
        with pytest.raises(StoreError, match="does not answer"):
            read(base)
