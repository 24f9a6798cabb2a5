"""Each task's options, and what must be known of it without importing TensorFlow."""

from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BeforeValidator, NonNegativeFloat, SerializeAsAny

from schemas import roles
from schemas.errors import unknown
from schemas.roles import Role
from schemas.section import Section

Better = Literal["higher", "lower"]


class TaskOptions(Section):
    type: str

    implementation: ClassVar[str]
    """The `Task` that these options configure, as `module:Class`."""
    roles: ClassVar[tuple[Role, ...]]
    metrics: ClassVar[dict[str, Better]]
    """The first one is the main metric."""


TASKS: dict[str, type[TaskOptions]] = {}
Options = TypeVar("Options", bound=TaskOptions)


def register(options: type[Options]) -> type[Options]:
    name = options.model_fields["type"].default
    if name in TASKS:
        raise ValueError(f"The task {name!r} is already registered, by {TASKS[name].__name__}.")
    TASKS[name] = options
    return options


def _check_class_weights(given: Any) -> Any:
    if given is None or given == "balanced":
        return given
    try:
        weights = {label: float(weight) for label, weight in given.items()}
    except (AttributeError, TypeError, ValueError):
        weights = {}
    if not weights or not all(0 <= weight < float("inf") for weight in weights.values()):
        raise ValueError("write `balanced`, or labels with weights of 0 or more: {spam: 3}.")
    return weights


@register
class ClassifyOptions(TaskOptions):
    """One label for a text or a pair of texts."""

    type: Literal["classify"] = "classify"
    class_weights: Annotated[
        Literal["balanced"] | dict[str, NonNegativeFloat] | None,
        BeforeValidator(_check_class_weights),
    ] = None
    """Each label's weight in the loss; one left out weighs 1. `balanced` evens the labels out."""

    implementation = "trainer.tasks.classify:Classify"
    roles = (roles.TEXT, roles.TEXT_PAIR, roles.LABEL, roles.WEIGHT, roles.ID)
    metrics: ClassVar[dict[str, Better]] = {
        "accuracy": "higher",
        "f1_macro": "higher",
        "precision_macro": "higher",
        "recall_macro": "higher",
        "auc": "higher",
        "log_loss": "lower",
    }


def options_class(given: Any) -> type[TaskOptions] | None:
    """Finds the task that a spec's `task` value names."""
    name = given.get("type") if isinstance(given, dict) else given
    return TASKS.get(name) if isinstance(name, str) else None


def _choose_task(given: Any) -> TaskOptions:
    if isinstance(given, TaskOptions):
        return given
    mapping = given if isinstance(given, dict) else {"type": given}
    if "type" not in mapping:
        raise ValueError("say which task it is: {type: classify}.")
    options = options_class(mapping)
    if options is None:
        raise ValueError(unknown("task", str(mapping["type"]), TASKS))
    return options.model_validate(mapping)


AnyTask = Annotated[
    SerializeAsAny[TaskOptions],
    BeforeValidator(_choose_task, json_schema_input_type=Literal["classify"] | ClassifyOptions),
]
