"""The base class of every task's options, and the registry of tasks."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BeforeValidator, NonNegativeFloat

from schemas.errors import Problem
from schemas.roles import Role
from schemas.sections.base import Section
from schemas.sections.data import Data
from schemas.sections.model import ENCODER_KEYS, Model
from schemas.sections.train import Train

Better = Literal["higher", "lower"]
Source = Literal["rows", "search", "documents"]


class TaskOptions(Section):
    type: str = ""
    module_folder: str | None = None
    """The folder of your own task's module. By default it is beside the spec, or installed."""

    implementation: ClassVar[str]
    """The `Task` that these options configure, as `module:Class`."""
    source: ClassVar[Source] = "rows"
    """The kind of data: rows of a table, a corpus with judged queries, or running text."""
    scoring: ClassVar[str] = "components.evaluation.scorer.rows:RowScoring"
    """The `Scoring` that asks an export about the eval data."""
    depth: ClassVar[int] = 0
    """The default of `evaluate.depth`, for a task that ranks."""
    roles: ClassVar[tuple[Role, ...]]
    """All the roles that the task can read, under any options."""
    metrics: ClassVar[dict[str, Better]]
    """The metrics that a run reports. The first one is the main metric."""
    outputs: ClassVar[tuple[str, ...]] = ()
    """The answers that a must-pass example can name."""
    defaults: ClassVar[dict[str, dict[str, Any]]] = {}
    """The spec defaults that differ for this task, by section and key."""
    padded: ClassVar[dict[str, str]] = {}
    """For each answer whose rows are padded to one width, the answer that gives their lengths."""
    listed: ClassVar[dict[str, dict[str, str]]] = {}
    """The lists of objects that `weft predict` makes of padded answers, as `field: answer`."""
    least_steps: ClassVar[int] = 0
    """With `train.epochs: auto`, a small data set gets the epochs that make about so many steps."""
    strand_rows: ClassVar[int] = 16
    """The fewest records that are enough work for a core of their own, with `strands: auto`."""
    pools: ClassVar[bool] = True
    """Whether its head reads one vector for each text, so that `model.pooling` applies."""
    rate_factor: ClassVar[float] = 1.0
    """The default learning rate, as a multiple of the encoder's rate for classifying."""
    special_pieces: ClassVar[tuple[str, ...]] = ()
    """The pieces that the vocabulary must have, besides those that every BERT needs."""
    has_encoder: ClassVar[bool] = True
    """Whether it starts from `model.encoder`. If not, `defaults` must give its learning rate."""
    unvalidated: ClassVar[tuple[str, ...]] = ()
    """Metrics that need the export, so the gate has them and validation does not."""
    export_only: ClassVar[tuple[str, ...]] = ()
    """The options that only the export reads, so that changing one does not retrain.

    The steps up to the Trainer see their defaults. A subclass does not inherit this list, because
    its task may read those options in training.
    """

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        cls.export_only = vars(cls).get("export_only", ())
        for name in cls.export_only:
            if name not in cls.model_fields or cls.model_fields[name].is_required():
                raise TypeError(
                    f"{cls.__name__}.export_only must be a tuple of options that have defaults. "
                    f"Got {name!r}"
                )

    def for_training(self: "Options") -> "Options":
        """Returns these options with those in `export_only` reset to their defaults."""
        fields = type(self).model_fields
        # A user's own task may borrow a registered task's options, and read any of them.
        is_borrowed = type(self) in TASKS.values() and self.type not in TASKS
        names = () if is_borrowed else self.export_only
        defaults = {name: fields[name].get_default(call_default_factory=True) for name in names}
        return self.model_copy(update=defaults)

    @classmethod
    def implied(cls, model: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the defaults of options that depend on which keys of `model` a spec writes."""
        return {}

    @classmethod
    def defaults_for(cls, data: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """Returns `defaults`, given the keys that a spec writes under `data`."""
        return cls.defaults

    @classmethod
    def defaults_under(cls, task: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """Returns the sections of `defaults` to replace, given the keys that are under `task`."""
        return {}

    @classmethod
    def role_names(cls) -> list[str]:
        """The keys that `data.columns` may have."""
        return [role.name for role in cls.roles]

    @classmethod
    def direction(cls, metric: str) -> Better | None:
        """Returns None for a metric that the task does not have."""
        return cls.metrics.get(metric)

    @property
    def chosen_roles(self) -> list[Role]:
        """The roles that the task reads under these options."""
        return list(self.roles)

    @property
    def reported(self) -> list[str]:
        """The metrics of a run with these options, the main one first."""
        return list(self.metrics)

    @property
    def main_metric(self) -> tuple[str, Better]:
        return self.reported[0], self.direction(self.reported[0]) or "higher"

    @property
    def other_encoders(self) -> dict[str, str]:
        """The models that these options name, by key."""
        return {}

    @property
    def validated(self) -> list[str]:
        """The metrics that validation reports. The first one chooses the checkpoint."""
        return [name for name in self.reported if name not in self.unvalidated]

    @property
    def imitated(self) -> str | None:
        """The teacher's output that the task can learn from, if any."""
        return None

    @property
    def vector_file(self) -> str | None:
        """The file of word vectors that the task starts from, if any."""
        return None

    @property
    def shard_count(self) -> int:
        """The number of devices over which `runtime.split: model` can spread the network."""
        return 1

    def parts(self, train: Train) -> dict[str, dict[str, Any]]:
        """Returns the task's settings for parts of the network, which `train.parts` overrides."""
        return {}

    def why_not(self, metric: str, depth: int) -> str | None:
        """Returns why `metric` cannot tell models apart under these options, or None if it can."""
        return None

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        """Returns the problems where the rest of the spec conflicts with these options."""
        message = f"is for the search tasks, not for {self.type}. Remove it."
        problems = [Problem(message, key=("data", name)) for name in data.collection]
        message = f"is for the BERT tasks. {self.type} has its sizes under `task`. Remove it."
        for name in () if self.has_encoder else ENCODER_KEYS:
            if getattr(model, name) != Model.model_fields[name].default:
                problems.append(Problem(message, key=("model", name)))
        if model.pooling and not self.pools:
            message = f"{self.type} reads every token, so it pools nothing. Remove it."
            problems.append(Problem(message, key=("model", "pooling")))
        return problems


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
        weights = {str(label): float(weight) for label, weight in given.items()}
    except (AttributeError, TypeError, ValueError):
        weights = {}
    if not weights or not all(0 <= weight < float("inf") for weight in weights.values()):
        raise ValueError("write `balanced`, or labels with weights of 0 or more: {spam: 3}.")
    return weights


ClassWeights = Annotated[
    Literal["balanced"] | dict[str, NonNegativeFloat] | None, BeforeValidator(_check_class_weights)
]
