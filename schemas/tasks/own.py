"""Finds a user's own task, which a spec names as `package.module:Class`."""

import os
import pathlib
import pkgutil
import re
import traceback
import typing
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo

from schemas.errors import quote
from schemas.tasks import own_modules
from schemas.tasks.base import TaskOptions

PATTERN = r"^\w+(\.\w+)*:\w+$"


class Described(BaseModel):
    """A task of your own, with its options."""

    model_config = ConfigDict(extra="allow")
    type: str = Field(pattern=PATTERN)


def is_own(name: Any) -> bool:
    """Returns whether a task's `type` names a user's own class."""
    return isinstance(name, str) and ":" in name


def module_folder(given: Mapping[str, Any], spec_folder: str | None) -> str | None:
    """Returns the folder of an own task's module, or None if the module is installed.

    With a `spec_folder`, a spec is being read, and an edited module will be imported anew. The
    steps of a run give none, so they keep the code that the run started with.
    """
    folder, top = given.get("module_folder"), _top(given["type"])
    if spec_folder is None:
        return folder
    if isinstance(folder, str):
        folder = os.path.normpath(os.path.join(spec_folder, os.path.expanduser(folder)))
    else:
        folder = spec_folder if own_modules.find(top, spec_folder) else None
    own_modules.forget_if_edited(top, folder)
    return folder


def validated(given: Mapping[str, Any], info: ValidationInfo) -> TaskOptions:
    """Returns an own task's options, validated by the task's options class."""
    name, folder = given["type"], module_folder(given, info.context and info.context["folder"])
    # The class may inherit options whose `type` is one of Weft's.
    values = {key: value for key, value in given.items() if key != "type"}
    options = options_class(name, folder).model_validate(values, context=info.context)
    return options.model_copy(update={"type": name, "module_folder": folder})


def options_class(name: str, folder: str | None) -> type[TaskOptions]:
    """Returns the options class that the task names, as in `class Mine(BertTask[MyOptions])`."""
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
    """Returns the class that `name` stands for.

    Args:
        name: `module:Class` or `package.module:Class`.
        folder: Where the module lies, or None if it is installed.

    Raises:
        ValueError: If the name is malformed, or importing it fails.
    """
    if not re.fullmatch(PATTERN, name):
        raise ValueError(f"write module:Class, as in my_tasks:Hours. Got {quote(name)}.")
    top = _top(name)
    if top in own_modules.OUR_PACKAGES and own_modules.find(top, folder):
        raise ValueError(f"Weft has a package called {top} too. Rename your module.")
    try:
        return pkgutil.resolve_name(own_modules.load(top, folder) + name.removeprefix(top))
    except Exception as error:
        cause = own_modules.with_plain_names(_cause(error, top))
        raise ValueError(f"{name} cannot be imported: {cause}") from None


def code_digest(options: TaskOptions) -> str:
    """Returns a digest of an own task's module, or of the whole package that it is in."""
    return (
        own_modules.digest(_top(options.type), options.module_folder)
        if is_own(options.type)
        else ""
    )


def running_digest(options: TaskOptions) -> str:
    """Returns `code_digest` as it was when this process imported the task, whatever came since."""
    is_loaded = is_own(options.type)
    return own_modules.loaded_digest(_top(options.type), options.module_folder) if is_loaded else ""


def _top(name: str) -> str:
    return re.split("[.:]", name)[0]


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
