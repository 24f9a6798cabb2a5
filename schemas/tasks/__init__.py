"""Each task's options, and what must be known of it without importing TensorFlow."""

import functools
import operator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from schemas.errors import unknown
from schemas.tasks.base import TASKS, TaskOptions, register
from schemas.tasks.classify import ClassifyOptions
from schemas.tasks.pretrain import PretrainOptions
from schemas.tasks.search import RerankOptions, RetrieveOptions

__all__ = [
    "TASKS",
    "AnyTask",
    "ClassifyOptions",
    "PretrainOptions",
    "RerankOptions",
    "RetrieveOptions",
    "TaskOptions",
    "options_class",
    "register",
]


def options_class(given: Any) -> type[TaskOptions] | None:
    """Finds the task that a spec's `task` value names."""
    name = given.get("type") if isinstance(given, dict) else given
    return TASKS.get(name) if isinstance(name, str) else None


def _choose_task(given: Any, info: ValidationInfo) -> TaskOptions:
    if isinstance(given, TaskOptions):
        return given
    mapping = given if isinstance(given, dict) else {"type": given}
    if "type" not in mapping:
        raise ValueError("say which task it is: {type: classify}.")
    options = options_class(mapping)
    if options is None:
        raise ValueError(unknown("task", str(mapping["type"]), TASKS))
    return options.model_validate(mapping, context=info.context)


_NAME_OR_OPTIONS = functools.reduce(operator.or_, TASKS.values(), Literal[tuple(TASKS)])
AnyTask = Annotated[
    SerializeAsAny[TaskOptions],
    BeforeValidator(_choose_task, json_schema_input_type=_NAME_OR_OPTIONS),
]
