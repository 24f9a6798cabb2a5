"""Every module of a release still imports, with its public functions, classes and methods.

`public-names-1.json` lists those of the first release. A parameter with a default ends in `=`.
"""

import functools
import importlib
import inspect
import json
import re
from pathlib import Path

import pytest

from schemas.old_imports import MOVED
from tests import toy

RELEASED = json.loads(Path(__file__).with_name("public-names-1.json").read_text())


def faults(module, entry):
    name, _, listed = entry.removesuffix(")").partition("(")
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        yield f"{name} is gone"
        return
    if not entry.endswith(")"):
        return
    old = listed.split(", ") if listed else []
    now = list(inspect.signature(found).parameters.values())
    now = [own for own in now if own.name != "self" and "VAR" not in own.kind.name]
    by_place = [own.rstrip("=") for own in old[: old.index("*") if "*" in old else None]]
    needed = {own.name for own in now if own.default is own.empty}
    if (
        [own.name for own in now[: len(by_place)]] != by_place
        or not {own.rstrip("=") for own in old} - {"*"} <= {own.name for own in now}
        or not needed <= set(old)
    ):
        yield f"{entry} is now {inspect.signature(found)}"


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_module_has_its_names_and_signatures(path):
    module = importlib.import_module(path)
    assert [fault for entry in RELEASED[path] for fault in faults(module, entry)] == []


def test_an_old_path_is_the_module_itself_and_an_unknown_name_is_an_error():
    from trainer.bert import pretrained as old

    from trainer.encoders import pretrained

    assert old is pretrained
    with pytest.raises(ImportError):
        from trainer.layers import Absent  # noqa: F401
    with pytest.raises(ImportError):
        import trainer.bert.absent  # noqa: F401


def test_an_old_path_runs_as_a_program():
    printed = toy.command("python", "-m", "schemas.json_schema", cwd=toy.ROOT).stdout
    assert json.loads(printed)["title"] == "Spec"


def test_the_project_itself_uses_no_old_path():
    used = {
        (str(file), f"{package}.{name}" if f"{package}.{name}" in MOVED else package)
        for folder in ("pipeline", "components", "trainer", "schemas", "examples", "benchmarks")
        for file in (toy.ROOT / folder).rglob("*.py")
        for package, names in re.findall(r"from (\S+) import (.+)", file.read_text())
        for name in names.split(", ")
    }
    assert [use for use in used if use[1] in MOVED] == []
