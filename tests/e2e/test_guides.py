"""Runs the commands with which each guide opens, in a project that has pushed one toy model."""

import json
import shutil

import pytest

from tests import manual, toy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guides")
    written = toy.project(folder, name="tickets", data={"train": "tickets.csv"})
    spec = json.loads(written.read_text())
    spec["model"]["explain"] = True
    (folder / "tickets.yaml").write_text(json.dumps(spec))
    written.unlink()
    (folder / "train.csv").rename(folder / "tickets.csv")
    for name, count in (("new.csv", 3), ("inbox.csv", 200)):
        toy.write_csv(folder / name, ({"text": row["text"]} for row in toy.rows(count, seed=1)))
    assert toy.command("weft", "run", "tickets.yaml", cwd=folder).returncode == 0
    return folder


@pytest.mark.parametrize("page", manual.GUIDES, ids=lambda page: page.stem)
def test_a_guide_opens_with_commands_that_work(page, project, tmp_path):
    folder, opening = tmp_path / "project", manual.blocks(page, "sh")[0]
    shutil.copytree(project, folder)
    if "examples/own_task" in opening:
        toy.shared("kdd2020_multimodal")
        unwanted = shutil.ignore_patterns(".weft", "serving")
        shutil.copytree(
            toy.ROOT / "examples/own_task", folder / "examples/own_task", ignore=unwanted
        )
    for words in manual.commands(opening):
        done = toy.command("weft", *words, cwd=folder)
        assert done.returncode == 0, done.stdout + done.stderr
