import concurrent.futures
import errno
import os
import signal
import subprocess
import sys

import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from components.versions import publishing, store
from schemas.errors import InputError, RunError
from trainer.io import storage

KILLED = """
import os, sys
from components import publishing
publishing._sync = lambda path: os.kill(os.getpid(), 9)
publishing.publish(sys.argv[1], sys.argv[2], {}, None)
"""


def export(base, content):
    folder = base.parent / content
    (folder / "variables").mkdir(parents=True)
    (folder / "saved_model.pb").write_text("graph")
    (folder / "variables/data").write_text(content)
    return str(folder)


def push(base, content):
    return publishing.publish(export(base, content), str(base), {}, store.in_service(str(base)))


def held(base):
    return {n: (base / str(n) / "variables/data").read_text() for n in store.numbers(str(base))}


def test_numbers_rise_and_the_server_gets_a_configuration(base):
    assert push(base, "one") == str(base / "1")
    (base / "1").rename(base / "9")
    (base / "notes").mkdir()
    push(base, "two")
    assert held(base) == {9: "one", 10: "two"}
    config = text_format.Parse((base / "models.config").read_text(), ModelServerConfig())
    [model] = config.model_config_list.config
    assert (model.name, model.base_path) == ("serving", str(base))


def test_a_full_disk_leaves_nothing(base, monkeypatch):
    copy = storage.copy_file

    def until_full(source, target):
        if source.endswith(".pb"):
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(storage, "copy_file", until_full)
    with pytest.raises(RunError, match="No space"):
        push(base, "one")
    assert os.listdir(base) == ["models.config"]


def test_a_kill_leaves_no_version_and_its_remains_go_a_day_later(base):
    killed = subprocess.run([sys.executable, "-c", KILLED, export(base, "lost"), base])
    assert (killed.returncode, held(base)) == (-signal.SIGKILL, {})
    [remains] = base.glob(".staged-*")
    os.utime(remains, (0, 0))
    push(base, "one")
    assert sorted(os.listdir(base)) == ["1", "models.config"]


def test_of_runs_judged_against_one_version_only_one_replaces_it(base):
    first, exports = push(base, "first"), [export(base, str(number)) for number in range(8)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(publishing.publish, item, str(base), {}, first) for item in exports]
    [winner] = [number for number, run in enumerate(runs) if not run.exception()]
    assert held(base) == {1: "first", 2: str(winner)}
    assert all("Another version" in str(run.exception()) for run in runs if run.exception())


def test_a_rollback_adds_a_version_and_destroys_none(base):
    push(base, "one")
    with pytest.raises(InputError, match="has no earlier version"):
        publishing.roll_back(str(base), None)
    push(base, "two")
    assert publishing.roll_back(str(base), None) == (str(base / "3"), 1)
    assert held(base) == {1: "one", 2: "two", 3: "one"}
    for number, message in [(1, "already serves"), (7, "has no version 7. It has: 1, 2, 3")]:
        with pytest.raises(InputError, match=message):
            publishing.roll_back(str(base), number)


def test_a_padded_number_is_a_version_and_a_hidden_file_no_part_of_it(base):
    digest = store.model_digest(push(base, "one"))
    (base / "1").rename(base / "007")
    (base / "007/.DS_Store").touch()
    assert store.model_digest(store.in_service(str(base))) == digest
    assert push(base, "two") == str(base / "8")
