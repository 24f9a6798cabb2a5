import os

import pytest

from pipeline.cli.clean import clean
from pipeline.local import checksums
from pipeline.local.workdir import Workdir
from schemas.errors import InputError, RunError
from tests import toy

OUTPUTS = {  # by when each was last used; None for one that a killed run left
    "Trainer/model/3": 30,
    "Trainer/model/7": 10,
    "Trainer/model/9": None,
    "Report/report/4": 10,
    "Report/report/8": 20,
}
KEPT = {"Report/report/4", "Report/report/8", "serving/toy/1", "serving/toy/2"}


@pytest.fixture
def spec(tmp_path):
    """The outputs and the pushed versions share a folder, and lie equally deep in it."""
    for name, used in {**OUTPUTS, "serving/toy/1": None, "serving/toy/2": None}.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_text("content")
        (tmp_path / name.split("/")[0] / ".system").mkdir(exist_ok=True)
        if used:
            checksums.record_use(str(tmp_path / name), is_new=True)
            os.utime(checksums.checksum_file(tmp_path / name), (used, used))
    (tmp_path / "checkpoints/key/5").mkdir(parents=True)
    (tmp_path / "checkpoints/key/5/progress.json").touch()
    (tmp_path / ".weft/toy").mkdir(parents=True)
    return toy.project(tmp_path, runtime={"pipeline_root": "."})


def left(spec):
    files = spec.parent.glob("*/*/*/*")
    return {str(path.parent.relative_to(spec.parent)) for path in files}


def test_it_keeps_what_was_last_used_and_all_that_was_pushed(spec, capsys):
    before = left(spec)
    clean(str(spec), dry_run=True)
    assert left(spec) == before
    assert "Would free 14 bytes in 2 folders" in capsys.readouterr().out
    clean(str(spec))
    assert left(spec) == KEPT | {"Trainer/model/3", "checkpoints/key/5"}
    clean(str(spec), everything=True)
    assert left(spec) == KEPT


def test_it_waits_for_no_run_and_leaves_object_stores_alone(spec):
    with (
        Workdir(str(spec.parent / ".weft/toy")).entered(),
        pytest.raises(RunError, match="Another"),
    ):
        clean(str(spec))
    with pytest.raises(InputError, match="not on this machine"):
        clean(str(spec), overrides=["runtime.pipeline_root=gs://bucket/steps"])
    assert "Trainer/model/7" in left(spec)


@pytest.mark.parametrize("harm", [lambda path: path.write_text("Content"), lambda p: p.unlink()])
def test_the_checksums_show_a_changed_or_missing_file(spec, harm):
    folder = spec.parent / "Trainer/model/3"
    assert checksums.is_intact(str(folder))
    harm(folder / "file")
    assert not checksums.is_intact(str(folder))
