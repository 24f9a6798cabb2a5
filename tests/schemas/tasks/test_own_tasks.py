import pathlib
import sys

import pytest

from schemas.artifacts.manifests import ExportManifest
from schemas.spec.file import SpecFile
from schemas.tasks import own
from tests import toy
from tests.task_cases import OWN_FOLDER

SOURCE = pathlib.Path(OWN_FOLDER, "counts.py").read_text()


@pytest.fixture
def validate(tmp_path):
    def run(task, source=SOURCE):
        (tmp_path / "mine").mkdir()
        (tmp_path / "mine/__init__.py").touch()
        (tmp_path / "mine/tasks.py").write_text(source)
        return SpecFile(str(toy.project(tmp_path, task=task))).validate()

    yield run
    for name in ("mine", "mine.tasks"):
        sys.modules.pop(name, None)


def test_a_package_beside_the_spec_is_found_and_its_code_keys_the_cache(tmp_path, validate):
    spec, _ = validate({"type": "mine.tasks:Counts", "unit": 3})
    assert (spec.task.unit, spec.task.module_folder) == (3, str(tmp_path))
    before = own.code_digest(spec.task)
    (tmp_path / "mine/helper.py").write_text("RATE = 2")
    assert own.code_digest(spec.task) != before


@pytest.mark.parametrize(
    ("task", "source", "message"),
    [
        ({"type": "mine.tasks:Counts", "unti": 3}, SOURCE, 'Did you mean "unit"?'),
        ("yours:Counts", SOURCE, "there is no module yours. Put it beside the spec"),
        ("mine.tasks:Count", SOURCE, "has no attribute 'Count'"),
        ("mine.tasks:CountOptions", SOURCE, "is no task"),
        ("mine.tasks:Counts", "\n1 / 0", "mine/tasks.py:2"),
    ],
)
def test_a_mistake_is_named(validate, task, source, message):
    _, [problem] = validate(task, source)
    assert message in str(problem)


def test_reading_an_export_imports_nothing():
    task = {"type": "this:Task", "unit": 3}
    manifest = ExportManifest(task=task, inputs=[], outputs=[], layout={}, vocabularies={})
    assert manifest.task.type == "this:Task"
    assert "this" not in sys.modules
