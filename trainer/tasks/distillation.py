"""Distillation (Hinton et al., 2015): a task also learns from a teacher's answers."""

import functools
from typing import Any

import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.records import TAUGHT, TAUGHT_WEIGHT, Layout, Scalar, Values
from schemas.roles import Role
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features, one_each
from trainer.tasks.base import Context, Mean, Outputs, Task
from trainer.tasks.protocols import Imitates, implements


class DistillationMixin(Task):
    """A mixin that adds the distillation loss to a task, from the Teacher step's answers.

    An unlabelled row has a `weight` of 0, so only the teacher's part of the loss counts it.
    """

    def __init__(self, options: Any, context: Context) -> None:
        super().__init__(options, context)
        if not implements(self, Imitates):
            message = "this task has no `imitation` loss to learn from a teacher with. Add one."
            raise InputError(Problem(message, key=("train", "teacher")))
        width = len(self.vocabularies.get("label", ["score"]))
        self.added = [Role(TAUGHT, "number", shape=(width,)), Role(TAUGHT_WEIGHT, "weight")]
        taught: Layout = {TAUGHT: Values("float32", width), TAUGHT_WEIGHT: Scalar("float32")}
        self.layout = {**self.layout, **taught}

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        taught = {TAUGHT: one_each(columns[TAUGHT]), TAUGHT_WEIGHT: columns[TAUGHT_WEIGHT]}
        return {**super().records(columns, seed), **taught}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        teaching = self.context.teaching
        assert teaching
        own, share = super().losses(batch, outputs), teaching.share  # type: ignore[safe-super]
        values = self.imitation(batch[TAUGHT].values, outputs, teaching.temperature)
        return {
            **{name: mean._replace(scale=mean.scale * (1 - share)) for name, mean in own.items()},
            "teacher": Mean(values, batch[TAUGHT_WEIGHT], share),
        }


@functools.cache
def with_distillation(task: type[Task]) -> type[Task]:
    return type(f"{task.__name__}Student", (DistillationMixin, task), {})
