import importlib
import json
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

    return run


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


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


def read(folder, name):
    """Reads a spec, as each run does. Returns the task's class and the digest of its code."""
    spec, problems = SpecFile(str(toy.project(folder, task=name))).validate()
    assert not problems
    return own.task_class(name, spec.task.module_folder), own.code_digest(spec.task)


def package(value, importing):
    asks = f"\ndef ask():\n    {importing}\n    return VALUE\nCounts.ask = staticmethod(ask)\n"
    return {"twin/tasks.py": SOURCE + asks, "twin/parts/value.py": f"VALUE = {value}"}


@pytest.mark.parametrize("init", [{"twin/__init__.py": ""}, {}], ids=["regular", "namespace"])
@pytest.mark.parametrize(
    "importing",
    [
        "from .parts.value import VALUE",
        "from twin.parts.value import VALUE",
        "import twin.parts.value; VALUE = twin.parts.value.VALUE",
    ],
)
def test_packages_of_one_name_stay_apart_and_an_edit_is_seen(tmp_path, importing, init):
    for value, name in enumerate("ab"):
        write(tmp_path / name, package(value, importing) | init)
    (a, first), (b, second) = (read(tmp_path / name, "twin.tasks:Counts") for name in "ab")
    assert (a.ask(), b.ask(), first != second) == (0, 1, True)
    assert read(tmp_path / "a", "twin.tasks:Counts") == (a, first)
    assert importlib.import_module("twin.parts.value").VALUE == 0

    write(tmp_path / "a", package(1, importing))
    assert own.task_class("twin.tasks:Counts", str(tmp_path / "a")) is a  # as within a run
    edited, digest = read(tmp_path / "a", "twin.tasks:Counts")
    assert (edited.ask(), digest) == (1, second)
    _, [problem] = SpecFile(str(toy.project(tmp_path / "c", task="twin.tasks:Counts"))).validate()
    assert "there is no module twin" in str(problem)


def test_a_module_named_like_an_installed_one_hides_nothing(tmp_path):
    digests = set()
    for value, name in enumerate("ab"):
        write(
            tmp_path / name, {"json.py": f"{SOURCE}\nimport json\nCounts.n = json.loads('{value}')"}
        )
        task, digest = read(tmp_path / name, "json:Counts")
        digests.add(digest)
        assert (task.n, sys.modules["json"]) == (value, json)
    assert len(digests) == 2


def test_an_installed_task_is_seen_anew_and_a_folder_of_data_does_not_hide_it(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path / "site")
    write(tmp_path / "project", {"editable/notes.txt": ""})
    for value in range(2):
        write(tmp_path / "site", {"editable.py": f"{SOURCE}\nCounts.n = {value}"})
        importlib.invalidate_caches()
        assert read(tmp_path / "project", "editable:Counts")[0].n == value
