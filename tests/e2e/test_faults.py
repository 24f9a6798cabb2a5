"""After each fault the version in service is whole, and the next run succeeds."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from components.versions import store
from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import toy

pytestmark = pytest.mark.slow
ANY_MODEL = {"gate": [{"metric": "accuracy", "max_drop": 1}], "train": {"steps": 2}}


@pytest.fixture
def spec(tmp_path):
    return toy.project(tmp_path, **ANY_MODEL)


def run(spec, *overrides):
    return run_spec(SpecFile(str(spec), overrides))


def test_a_kill_in_each_step(spec):
    first = run(spec)
    toy.write_csv(spec.with_name("train.csv"), toy.rows(400, seed=1))
    spec.with_name("vocab.txt").write_text("\n".join([*toy.PIECES, "bat"]), encoding="utf-8")
    done = toy.command("python", "-m", "tests.killed_runs", spec, cwd=toy.ROOT)
    assert done.returncode == 0, done.stderr
    after = dict(map(json.loads, done.stdout.splitlines()))
    assert after.keys() == first.steps.keys()
    for step, whole in after.items():
        assert whole == dict.fromkeys("12" if step in ("Pusher", "Report") else "1", True), step
    assert store.numbers(str(spec.parent / "serving/toy")) == [1, 2]


def test_a_damaged_output_is_made_again_and_clean_keeps_what_is_in_use(spec):
    first = run(spec)
    [shard] = Path(first.folders["records"]).glob("Split-train/*")
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    second = run(spec)
    assert second.steps["Transform"].cached
    assert not second.steps["RecordGen"].cached
    assert second.evaluation.metrics == first.evaluation.metrics

    assert toy.command("weft", "clean", spec, cwd=spec.parent).returncode == 0
    assert not shard.exists()
    assert Path(first.report).exists()
    assert run(spec).steps["Trainer"].cached


def test_a_full_disk_is_named_and_a_run_with_room_succeeds(spec):
    if subprocess.run(["sh", "-c", "unshare -rm mount -t tmpfs disk /tmp"]).returncode:
        pytest.skip("needs a mount of its own")
    weft = f"{shlex.quote(sys.executable)} -c 'from pipeline.cli import main; main()'"
    line = f"{weft} run toy.yaml --workdir disk/work"
    script = f"""mkdir disk && mount -t tmpfs -o size=700k disk disk
        {line}; echo $?; ls serving; mount -o remount,size=100m disk; {line}; echo $?"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=spec.parent, capture_output=True, text=True
    )
    assert done.stdout.split() == ["1", "0"], done.stderr
    assert "disk is full" in done.stderr
    assert "Traceback" not in done.stderr
