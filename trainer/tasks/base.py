"""The interface between a task and the code that all tasks share.

A task's rows pass through these forms:

    columns --analyse--> columns --encode, targets--> features --collate--> batch
    batch --forward--> outputs --losses, answers--> ...

Record building stores the features; the export computes them from raw inputs with the same graph.
What only some tasks need is in `trainer.tasks.protocols`.
"""

import abc
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.errors import InputError, Problem
from schemas.records import Layout
from schemas.roles import Role
from schemas.steps.task import TaskConfig
from schemas.tasks import TaskOptions, own
from trainer.io.analysis import Analysis, Columns, count_categories
from trainer.io.batches import Batch, Features, collate
from trainer.io.exported import Exported
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined, Metrics
from trainer.tasks.context import Context, load_start
from trainer.tasks.hook_defaults import HookDefaults
from trainer.tasks.marks import is_marked, mark

Options = TypeVar("Options", bound=TaskOptions)
Outputs = Mapping[str, tf.Tensor]


class Mean(NamedTuple):
    """One term of the loss: `scale` times the weighted mean of `values`.

    The weights must come from the batch, not from the network.
    """

    values: tf.Tensor
    weights: tf.Tensor
    scale: float = 1.0

    @property
    def weight(self) -> tf.Tensor:
        return tf.reduce_sum(self.weights)

    def share(self, total_weight: tf.Tensor) -> tf.Tensor:
        """Returns these rows' contribution to the mean of a larger batch."""
        total = tf.reduce_sum(self.values * self.weights)
        return self.scale * tf.math.divide_no_nan(total, total_weight)

    def reduce(self) -> tf.Tensor:
        return self.share(self.weight)


class Signature(NamedTuple):
    """A signature of the export: its raw inputs, and the function that answers them."""

    inputs: list[Role]
    answer: Callable[[Any, Columns], Outputs]
    is_probed: bool = True
    """Whether ServingCheck and a server's warm-up call it."""
    unstable: tuple[str, ...] = ()
    """Outputs that rounding can change, such as the order of near ties. No probe compares them."""


class TaskSetup(Generic[Options]):
    """What every task derives from its options and its context. It has no hooks."""

    measured_by: Callable[[list[str]], Metrics] | None = None
    """Makes `metrics` from the metrics' names."""
    metrics: Metrics
    learning_rate: float
    """The peak learning rate if the spec gives none."""

    def __init__(self, options: Options, context: Context) -> None:
        self.options = options
        self.context = context
        present = context.analysis.roles
        self.roles = [r for r in options.chosen_roles if r.required or r.profiled in present]
        self.inputs = [role for role in self.roles if role.served]
        names = [*options.reported, *context.extra_metrics]
        self.directions = {name: options.direction(name) or "higher" for name in names}
        self.validated = {n: d for n, d in self.directions.items() if n not in options.unvalidated}
        if not options.has_encoder:
            self.learning_rate = options.defaults["train"]["learning_rate"]
        if self.measured_by:
            self.metrics = self.measured_by(list(self.directions))

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        """The sorted names of each category role."""
        roles = [role.name for role in self.roles if role.is_category and not role.trains_only]
        return {role: list(self.context.analysis.counts(role)) for role in roles}

    @property
    def dropout(self) -> float:
        """The rate in `model.dropout`. A task can set its default in `options.defaults`."""
        return self.context.model.dropout or 0.0


class Task(TaskSetup[Options], HookDefaults, abc.ABC):
    """Defines a task's records, network, losses and answers."""

    layout: Layout
    """The fields of a record, which are those that `encode` and `targets` return."""

    def __init__(self, options: Options, context: Context) -> None:
        if is_marked(self.examine, "reads_label") and "label" not in options.role_names():
            message = "needs a role called `label` to be evaluated on, or an `examine` of its own."
            raise InputError(Problem(message, key=("task",)))
        super().__init__(options, context)

    @classmethod
    def analyse(cls, options: Options, columns: Columns) -> Columns:
        """Computes whatever needs a full pass, in tensorflow-transform. Tensors are [rows, 1]."""
        return _count_category_roles(options, columns)

    def encode(self, columns: Columns) -> Features:
        """Returns the network's inputs, computed from the served roles alone."""
        raise NotImplementedError  # A task with its own `records` and `signatures` needs none.

    def targets(self, columns: Columns) -> Features:
        """Returns what the losses and the metrics compare the answers with."""
        return {"label": columns["label"]}

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        """Returns a record for each row, or any number of them with their `id` and `weight`."""
        return {**self.encode(columns), **self.targets(columns)}

    @abc.abstractmethod
    def network(self) -> Part:
        """Returns a new network with random weights."""

    def warm_start(self, network: Part) -> WarmStart:
        """Loads stored weights into the network, and returns which variables got them."""
        return WarmStart(new=list(network.named_variables()))

    @abc.abstractmethod
    def forward(self, network: Any, batch: Batch, noise: Noise) -> Outputs:
        """Returns the network's outputs for a batch. `noise` applies dropout in training."""

    @abc.abstractmethod
    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        """Returns the named terms of the loss. Weigh by `batch["weight"]` to skip padding rows.

        In training, `batch["progress"]` holds for each row the fraction of steps that are done.
        """

    def answers(self, outputs: Outputs) -> Outputs:
        """Returns what is served and measured. Every tensor has one row for each input row."""
        return outputs

    @mark("reads_label")
    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        """Scores an export, which may be an earlier version, on raw rows of the eval split."""
        labels = export.manifest.vocabularies.get("label", [])
        return self.metrics.examine(columns["label"], export.answer(columns), labels)

    def signatures(self) -> dict[str, Signature]:
        """Returns the export's signatures by name."""

        def answer(network: Part, columns: Columns) -> Outputs:
            return self.answers(self.forward(network, collate(self.encode(columns)), Noise()))

        return {"serving_default": Signature(self.inputs, answer)}


def _count_category_roles(options: TaskOptions, columns: Columns) -> Columns:
    for role in (role for role in options.chosen_roles if role.name in columns):
        if role.kind == "category":
            count_categories(role.name, columns[role.name])
        elif role.kind == "categories":
            count_categories(role.name, tf.strings.split(columns[role.name], "\n").flat_values)
    return columns


def task_class(options: TaskOptions) -> type[Task]:
    """Returns the class that implements `options`, and imports its module if need be."""
    if own.is_own(options.type):
        return own.task_class(options.type, options.module_folder)
    return pkgutil.resolve_name(options.implementation)


def load_task(config: TaskConfig, transform_graph: str, encoder: str | None) -> Task:
    """Builds the task in a pipeline step.

    Args:
        config: The step's configuration.
        transform_graph: The folder of Transform's output.
        encoder: The folder of the imported encoder or word vectors, if the task has any.

    Returns:
        The task, with the distillation loss added if `config.teaching` is set.

    Raises:
        InputError: If the options do not suit the data or the encoder.
    """
    start = load_start(config.task, encoder)
    analysis, kind = Analysis(transform_graph), task_class(config.task)
    if config.teaching:
        kind = pkgutil.resolve_name("trainer.tasks.distillation:with_distillation")(kind)
    context = Context(
        config.model, analysis, start, config.extra_metrics, config.teaching, config.fits_head
    )
    return kind(config.task, context)
