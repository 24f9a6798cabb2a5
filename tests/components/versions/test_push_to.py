"""A `push.to` is refused before training exactly if TensorFlow could load nothing from it."""

import shutil

import pytest

from pipeline.scaffold.push_checks import unwritable
from schemas.errors import InputError
from tests import fake_versions
from trainer.io.exported import Exported


@pytest.mark.parametrize(
    "name",
    ["a[b]", "[1]/b", "a\\b", "[]]", "a[b", "a]b", "a[]", "a[/b]", "a*", "a?", "{a,b}", "é %s"],
)
def test_the_check_agrees_with_tensorflow(tmp_path, name):
    folder = tmp_path / "serving" / name
    is_refused = any("as a pattern" in str(problem) for problem in unwritable(str(folder)))
    shutil.copytree(fake_versions.export(tmp_path / "export", 2), folder / "1")
    if is_refused:
        with pytest.raises(InputError, match="does not load"):
            Exported(str(folder / "1"))
    else:
        assert Exported(str(folder / "1")).answer({"text": ["abc"]})["score"] == [6]


def test_the_projects_own_folder_and_a_uri_count_too(tmp_path, monkeypatch):
    (tmp_path / "work [old]").mkdir()
    monkeypatch.chdir(tmp_path / "work [old]")
    for folder in ("serving/toy", "gs://bucket/[old]/toy"):
        [problem] = unwritable(folder)
        assert str(problem).startswith("push.to: ")
        assert "`[old]`" in problem.message
