"""Each task's options, and what is known about the task without importing TensorFlow."""

import contextlib
import functools
import operator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny, ValidationInfo

from schemas.errors import unknown
from schemas.tasks import own
from schemas.tasks.answer import AnswerOptions
from schemas.tasks.base import TASKS, TaskOptions, register
from schemas.tasks.classify import ClassifyOptions, DomainAdaptOptions
from schemas.tasks.evidence import EvidenceOptions
from schemas.tasks.multimodal import MultimodalOptions
from schemas.tasks.pretrain import PretrainOptions
from schemas.tasks.regress import RegressOptions
from schemas.tasks.search import RerankOptions, RetrieveOptions
from schemas.tasks.seq2seq import Seq2seqOptions
from schemas.tasks.tabular import TabularOptions
from schemas.tasks.tag import TagOptions
from schemas.tasks.two_views import ConfidenceOptions, TwoFactorOptions
from schemas.tasks.words import LstmLmOptions, RnnClassifyOptions, SpinnOptions

__all__ = [
    "TASKS",
    "AnswerOptions",
    "AnyTask",
    "ClassifyOptions",
    "ConfidenceOptions",
    "DomainAdaptOptions",
    "EvidenceOptions",
    "LstmLmOptions",
    "MultimodalOptions",
    "PretrainOptions",
    "RegressOptions",
    "RerankOptions",
    "RetrieveOptions",
    "RnnClassifyOptions",
    "Seq2seqOptions",
    "SpinnOptions",
    "StoredTask",
    "TabularOptions",
    "TagOptions",
    "TaskOptions",
    "TwoFactorOptions",
    "options_class",
    "register",
]


def options_class(given: Any, folder: str | None = None) -> type[TaskOptions] | None:
    """Returns the options class that a spec's `task` value names, or None if it names none."""
    mapping = given if isinstance(given, dict) else {"type": given}
    name = mapping.get("type")
    if own.is_own(name):
        with contextlib.suppress(ValueError):  # validation reports it
            return own.options_class(mapping["type"], own.module_folder(mapping, folder))
    return TASKS.get(name) if isinstance(name, str) else None


def _choose_task(given: Any, info: ValidationInfo) -> TaskOptions:
    if isinstance(given, TaskOptions):
        return given
    mapping = given if isinstance(given, dict) else {"type": given}
    if "type" not in mapping:
        raise ValueError("say which task it is: {type: classify}.")
    if own.is_own(mapping["type"]):
        return own.validated(mapping, info)
    options = options_class(mapping)
    if options is None:
        advice = " A task of your own is written module:Class."
        raise ValueError(unknown("task", str(mapping["type"]), TASKS) + advice)
    return options.model_validate(mapping, context=info.context)


class _Unread(TaskOptions):
    """The options of a user's own task, as plain values."""

    model_config = ConfigDict(extra="allow")


def _without_importing(given: Any, info: ValidationInfo) -> TaskOptions:
    if isinstance(given, dict) and own.is_own(given.get("type")):
        return _Unread.model_construct(**given)
    return _choose_task(given, info)


_NAME_OR_OPTIONS = functools.reduce(
    operator.or_,
    [*TASKS.values(), Annotated[str, Field(pattern=own.PATTERN)], own.Described],
    Literal[tuple(TASKS)],
)
AnyTask = Annotated[
    SerializeAsAny[TaskOptions],
    BeforeValidator(_choose_task, json_schema_input_type=_NAME_OR_OPTIONS),
]
StoredTask = Annotated[SerializeAsAny[TaskOptions], BeforeValidator(_without_importing)]
"""The task in an export's manifest. Reading it must never import a user's code."""
