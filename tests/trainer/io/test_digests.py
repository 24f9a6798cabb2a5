import shutil

from tests import toy
from trainer.io import digests


def test_the_code_digest_follows_the_source(tmp_path, monkeypatch):
    for package in ("schemas", "trainer", "components"):
        shutil.copytree(toy.ROOT / package, tmp_path / package)
    installed = digests.code_digest()
    monkeypatch.setattr(digests, "__file__", str(tmp_path / "trainer/io/digests.py"))
    assert digests.code_digest.__wrapped__() == installed
    with open(tmp_path / "trainer/tasks/classify.py", "a") as file:
        file.write("#")
    assert digests.code_digest.__wrapped__() != installed
