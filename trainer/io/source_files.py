"""Finds the source files that a module of Weft can run, without importing anything.

It follows import statements, wherever in a file they are, and strings that name a module. Regular
expressions find both, because parsing the files would add half a second to every run.
"""

import functools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from schemas.tasks import own, own_modules
from schemas.tasks.base import TaskOptions

ROOT = Path(__file__).parents[2]
PACKAGES = ("schemas", "trainer", "components")
"""The packages whose code the steps run."""

_IMPORT = re.compile(r"^ *(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))", re.MULTILINE)
_NAMED = re.compile(rf"[\"']((?:{'|'.join(PACKAGES)})(?:\.\w+)+)")
_TASK_SETTING = re.compile(r"\b(?:task|options)\.(implementation|scoring)\b")
"""The attributes of a task's options that name a class."""


def of_modules(modules: Iterable[str], task: TaskOptions | None = None) -> set[Path]:
    """Returns the files that the modules import or load by name, directly or not.

    Args:
        modules: Dotted module names. Those outside Weft are ignored.
        task: The task that the modules run with. Its classes count if one of them loads these.
    """
    found: set[Path] = set()
    waiting = [path for name in modules for path in _imported_files(name)]
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        waiting += _dependencies(path)
        if task:
            waiting += [file for name in _task_settings(path) for file in _task_files(task, name)]
    return found


def of_package(name: str) -> list[Path]:
    """Returns all files in a package, including templates and other data."""
    paths = ROOT.joinpath(*name.split(".")).rglob("*")
    return [
        path
        for path in paths
        if path.suffix not in ("", ".pyc")
        and path.name[0] != "."
        and path.name[-1] != "~"
        and path.parent.name != "__pycache__"
    ]


def of_own_task(task: TaskOptions) -> list[Path]:
    """Returns the module of a user's own task, or all modules of the package that it is in."""
    if not own.is_own(task.type):
        return []
    top = sys.modules[own_modules.load(top_module(task), task.module_folder)]
    if not hasattr(top, "__path__"):
        return [Path(top.__file__)] if hasattr(top, "__file__") and top.__file__ else []
    return sorted(
        path
        for folder in map(Path, top.__path__)
        for path in folder.rglob("*.py")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )


def top_module(task: TaskOptions) -> str:
    """Returns the top-level module or package of a user's own task."""
    return re.split("[.:]", task.type)[0]


def libraries(files: Iterable[Path]) -> set[str]:
    """Returns the third-party packages that Weft's files import, by their import names."""
    names = {name.partition(".")[0] for path in files for name in _imports(path)}
    return names - {*PACKAGES, *sys.stdlib_module_names}


def _task_files(task: TaskOptions, setting: str) -> list[Path]:
    named = _imported_files(getattr(task, setting, "").partition(":")[0])
    if not own.is_own(task.type):
        return named
    # A user's code can reach any part of the trainer, also by an old path or a computed name.
    theirs = of_own_task(task)
    mention = re.compile(rb"\bcomponents\.|(from|import) components")
    uses_components = any(mention.search(path.read_bytes()) for path in theirs)
    packages = PACKAGES if uses_components else ("schemas", "trainer")
    return [*named, *theirs, *(path for name in packages for path in of_package(name))]


@functools.cache
def _source(path: Path) -> str:
    """Returns the text of one of Weft's modules, and nothing for any other file."""
    is_ours = any(path.is_relative_to(ROOT / name) for name in PACKAGES)
    return path.read_text(encoding="utf-8") if is_ours and path.suffix == ".py" else ""


@functools.cache
def _imports(path: Path) -> list[str]:
    """Returns what a file imports. In `from a import b`, `a.b` may be a module too."""
    names = []
    for package, members, module in _IMPORT.findall(re.sub("#.*", "", _source(path))):
        names += [module or package, *(f"{package}.{own}" for own in re.findall(r"\w+", members))]
    return names


@functools.cache
def _dependencies(path: Path) -> list[Path]:
    files = [file for name in _imports(path) for file in _imported_files(name)]
    # `schemas` names every task's classes and every moved module, and loads none for a step.
    named = [] if path.is_relative_to(ROOT / "schemas") else _NAMED.findall(_source(path))
    for name in named:
        # A string that names a package starts a computed name, or leads to the package's data.
        files += [*_imported_files(name), *of_package(name)]
    return files


@functools.cache
def _task_settings(path: Path) -> set[str]:
    return set(_TASK_SETTING.findall(_source(path)))


@functools.cache
def _imported_files(name: str) -> list[Path]:
    """Returns the file of a module of Weft, and the `__init__.py` of each package above it."""
    if name.partition(".")[0] not in PACKAGES:
        return []
    stem = os.path.join(ROOT, *name.split("."))
    files = filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py"))
    return [*_imported_files(name.rpartition(".")[0]), *map(Path, files)]
