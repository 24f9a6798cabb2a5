"""Finds a user's own task, which a spec names as `package.module:Class`."""

import hashlib
import importlib.machinery
import importlib.util
import os
import pathlib
import pkgutil
import re
import sys
import traceback
import typing
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo

from schemas.errors import quote
from schemas.tasks.base import TaskOptions

PATTERN = r"^\w+(\.\w+)*:\w+$"
_OUR_PACKAGES = ("pipeline", "components", "trainer", "schemas")


class Described(BaseModel):
    """A task of your own, with its options."""

    model_config = ConfigDict(extra="allow")
    type: str = Field(pattern=PATTERN)


def is_own(name: Any) -> bool:
    return isinstance(name, str) and ":" in name


def module_folder(given: Mapping[str, Any], spec_folder: str | None) -> str | None:
    """Gives None for a module that is installed."""
    folder = given.get("module_folder")
    if spec_folder is None:
        return folder
    if isinstance(folder, str):
        return os.path.normpath(os.path.join(spec_folder, os.path.expanduser(folder)))
    return spec_folder if _find(given["type"], spec_folder) else None


def validated(given: Mapping[str, Any], info: ValidationInfo) -> TaskOptions:
    name, folder = given["type"], module_folder(given, info.context and info.context["folder"])
    # The class may inherit options whose `type` is one of Weft's.
    values = {key: value for key, value in given.items() if key != "type"}
    options = options_class(name, folder).model_validate(values, context=info.context)
    return options.model_copy(update={"type": name, "module_folder": folder})


def options_class(name: str, folder: str | None) -> type[TaskOptions]:
    """Gives the class in the brackets of the task's base: `class Mine(BertTask[MyOptions])`."""
    task = task_class(name, folder)
    ancestors = task.__mro__ if isinstance(task, type) else ()
    for base in (base for kind in ancestors for base in vars(kind).get("__orig_bases__", ())):
        for options in typing.get_args(base):
            if isinstance(options, type) and issubclass(options, TaskOptions):
                if lacking := [key for key in ("roles", "metrics") if not hasattr(options, key)]:
                    raise ValueError(f"{options.__name__} needs the attribute `{lacking[0]}`.")
                return options
    raise ValueError(f"{name} is no task. Write it as `class Mine(BertTask[MyOptions])`.")


def task_class(name: str, folder: str | None) -> Any:
    if not re.fullmatch(PATTERN, name):
        raise ValueError(f"write module:Class, as in my_tasks:Hours. Got {quote(name)}.")
    top, found = _top(name), _find(name, folder)
    if found and top in _OUR_PACKAGES:
        raise ValueError(f"Weft has a package called {top} too. Rename your module.")
    try:
        # Not through `sys.path`, where the folder's other modules could hide Weft's.
        if found and top not in sys.modules:
            sys.modules[top] = module = importlib.util.module_from_spec(found)
            try:
                found.loader.exec_module(module)
            except BaseException:
                del sys.modules[top]
                raise
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise ValueError(f"{name} cannot be imported: {_cause(error, top)}") from None


def code_digest(options: TaskOptions) -> str:
    """Covers the task's module, or the whole package that it is in."""
    if not is_own(options.type):
        return ""
    top = sys.modules[_top(options.type)]
    folders = map(pathlib.Path, getattr(top, "__path__", ()))
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    sources = [path.read_bytes() for path in files or [pathlib.Path(str(top.__file__))]]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


def _top(name: str) -> str:
    return re.split("[.:]", name)[0]


def _find(name: str, folder: str | None) -> Any:
    return importlib.machinery.PathFinder.find_spec(_top(name), [folder]) if folder else None


def _cause(error: Exception, top: str) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == top:
        return f"there is no module {top}. Put it beside the spec, or install it."
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        frame for frame in frames if top in pathlib.Path(frame.filename).with_suffix("").parts
    ]
    place = f" ({theirs[-1].filename}:{theirs[-1].lineno})" if theirs else ""
    remedy = " Install it, or make your modules one package." * isinstance(
        error, ModuleNotFoundError
    )
    return f"{type(error).__name__}: {error}{place}.{remedy}"
