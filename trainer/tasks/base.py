"""The interface between a task and everything that is written once for all tasks.

A task's rows pass through these forms:

    columns --analyse--> columns --encode, targets--> features --collate--> batch
    batch --forward--> outputs --losses, answers--> ...

Record building stores the features; the export computes them from raw inputs with the same graph.
"""

import abc
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.errors import InputError, Problem
from schemas.records import Layout
from schemas.roles import Role
from schemas.sections.model import Model
from schemas.sections.train import Teaching
from schemas.steps.task import TaskConfig
from schemas.tasks import TaskOptions, own
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.word_vectors import WordVectors
from trainer.io.analysis import Analysis, Columns, count_categories
from trainer.io.batches import Batch, Features, collate
from trainer.io.exported import Exported
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined, Metrics

Options = TypeVar("Options", bound=TaskOptions)
Outputs = Mapping[str, tf.Tensor]


class Mean(NamedTuple):
    """One part of the loss: `scale` times the mean of `values` under `weights`.

    The weights come from the batch, not from the network.
    """

    values: tf.Tensor
    weights: tf.Tensor
    scale: float = 1.0

    @property
    def weight(self) -> tf.Tensor:
        return tf.reduce_sum(self.weights)

    def share(self, total_weight: tf.Tensor) -> tf.Tensor:
        """Gives what these rows add to the mean of a larger batch."""
        total = tf.reduce_sum(self.values * self.weights)
        return self.scale * tf.math.divide_no_nan(total, total_weight)

    def reduce(self) -> tf.Tensor:
        return self.share(self.weight)


class Signature(NamedTuple):
    """An entry point of the export: its raw inputs, and its answer from a network."""

    inputs: list[Role]
    answer: Callable[[Any, Columns], Outputs]
    is_probed: bool = True
    """Whether ServingCheck and a server's warm-up ask it."""


@dataclass(frozen=True)
class Context:
    """What a task knows beyond its own options."""

    model: Model
    analysis: Analysis
    start: Pretrained | WordVectors
    extra_metrics: Sequence[str] = ()
    teaching: Teaching | None = None

    @property
    def encoder(self) -> Pretrained:
        assert isinstance(self.start, Pretrained)
        return self.start

    @property
    def vectors(self) -> WordVectors:
        """For a task without an encoder. There are none unless its options name a file."""
        assert isinstance(self.start, WordVectors)
        return self.start


class Task(abc.ABC, Generic[Options]):
    layout: Layout
    """The fields that `encode` and `targets` give, and so what a record holds."""
    measured_by: Callable[[list[str]], Metrics] | None = None
    """Makes `metrics` from their names."""
    metrics: Metrics
    learning_rate: float
    """The peak rate when the spec gives none."""
    rows_at_once = 256
    bytes_at_once = 1 << 20
    """One call of `records` gets at most that many rows, and about this much raw data."""
    frozen: Part | None = None
    """A network that `encode` uses. It is exported, and never trained."""
    added: Sequence[Role] = ()
    """Columns that `records` reads, and that come from a step and not from the user's files."""
    couples_rows = False
    """Whether a row's loss reads other rows' outputs, through `shared`."""
    carried_size = 0
    """The width of a state that passes from each record to the next. `forward` finds it in
    `batch["carried"]`, and gives the next as its output `carried`."""

    def __init__(self, options: Options, context: Context) -> None:
        self.options = options
        self.context = context
        present = context.analysis.roles
        self.roles = [r for r in options.chosen_roles if r.required or r.profiled in present]
        self.inputs = [role for role in self.roles if role.served]
        if type(self).examine is Task.examine and "label" not in options.role_names():
            message = "needs a role called `label` to be judged by, or an `examine` of its own."
            raise InputError(Problem(message, key=("task",)))
        names = [*options.reported, *context.extra_metrics]
        self.directions = {name: options.direction(name) or "higher" for name in names}
        self.validated = {n: d for n, d in self.directions.items() if n not in options.unvalidated}
        if not options.has_encoder:
            self.learning_rate = options.defaults["train"]["learning_rate"]
        if self.measured_by:
            self.metrics = self.measured_by(list(self.directions))

    @classmethod
    def analyse(cls, options: Options, columns: Columns) -> Columns:
        """Runs in tensorflow-transform, for whatever needs a full pass. Tensors are [rows, 1]."""
        for role in (role for role in options.chosen_roles if role.name in columns):
            if role.kind == "category":
                count_categories(role.name, columns[role.name])
            elif role.kind == "categories":
                count_categories(role.name, tf.strings.split(columns[role.name], "\n").flat_values)
        return columns

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        """The sorted names of each category role."""
        roles = [role.name for role in self.roles if role.is_category and not role.trains_only]
        return {role: list(self.context.analysis.counts(role)) for role in roles}

    @property
    def dropout(self) -> float:
        """For a task without an encoder, whose `defaults` give the usual rate."""
        return self.context.model.dropout or 0.0

    @property
    def yardstick(self) -> dict[str, str]:
        """Digests of whatever must be equal for two versions' metrics to compare."""
        return {}

    def encode(self, columns: Columns) -> Features:
        """Gives the network's inputs. Reads served roles only.

        A task that has its own `records` and `signatures` needs neither this nor `targets`.
        """
        raise NotImplementedError

    def targets(self, columns: Columns) -> Features:
        """Gives what the loss and the metrics compare the answers with."""
        return {"label": columns["label"]}

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        """Gives the records of some rows. A task that draws at random uses `seed`.

        It may give any number of records, if it then also gives their `id` and `weight`.
        """
        return {**self.encode(columns), **self.targets(columns)}

    def vary(self, features: Features, seed: tf.Tensor) -> Features:
        """May change a training batch. `seed` differs at each step."""
        return features

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        """Marks the rows that the user should hear of, under a phrase that follows "12 rows"."""
        return {}

    def count_words(self, batch: Batch) -> int:
        """If it gives any, training logs words a second."""
        return 0

    def validation_batch(self, batch_size: int) -> int:
        return batch_size

    @abc.abstractmethod
    def network(self) -> Part:
        """Makes the network, with random weights."""

    def warm_start(self, network: Part) -> WarmStart:
        return WarmStart(new=list(network.named_variables()))

    def as_encoder(self) -> Pretrained | None:
        """Describes the trained network, so that another spec can start from its export."""
        return None

    @abc.abstractmethod
    def forward(self, network: Any, batch: Batch, noise: Noise) -> Outputs: ...

    def shared(self, batch: Batch, outputs: Outputs) -> Outputs:
        """Gives tensors that `losses` then finds among its outputs, joined over all devices.

        Rows of zeros may come between those of two devices.
        """
        return {}

    @abc.abstractmethod
    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        """The parts are summed, and each is logged. Weigh by `batch["weight"]` to skip filler.

        In training, `batch["progress"]` has for each row the share of the steps that are done.
        """

    def imitation(self, taught: tf.Tensor, outputs: Outputs, temperature: float) -> tf.Tensor:
        """Gives each row's loss against a teacher's answer `options.imitated`, [rows, numbers]."""
        raise NotImplementedError

    def answers(self, outputs: Outputs) -> Outputs:
        """Gives what is served and measured. Every tensor has one row for each input row."""
        return outputs

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        """Asks an export, which may be an earlier version's, about raw rows of the eval split.

        Only a task that is scored row by row needs it.
        """
        labels = export.manifest.vocabularies.get("label", [])
        return self.metrics.examine(columns["label"], export.answer(columns), labels)

    def signatures(self) -> dict[str, Signature]:
        def answer(network: Part, columns: Columns) -> Outputs:
            return self.answers(self.forward(network, collate(self.encode(columns)), Noise()))

        return {"serving_default": Signature(self.inputs, answer)}


def task_class(options: TaskOptions) -> type[Task]:
    if own.is_own(options.type):
        return own.task_class(options.type, options.module_folder)
    return pkgutil.resolve_name(options.implementation)


def load_start(options: TaskOptions, folder: str | None) -> Pretrained | WordVectors:
    return Pretrained.load(folder) if folder and options.has_encoder else WordVectors(folder)


def load_task(config: TaskConfig, transform_graph: str, encoder: str | None) -> Task:
    """Makes the task from a step's configuration and the folders of its input artefacts."""
    start = load_start(config.task, encoder)
    analysis, kind = Analysis(transform_graph), task_class(config.task)
    if config.teaching:
        kind = pkgutil.resolve_name("trainer.tasks.distillation:with_distillation")(kind)
    context = Context(config.model, analysis, start, config.extra_metrics, config.teaching)
    return kind(config.task, context)
