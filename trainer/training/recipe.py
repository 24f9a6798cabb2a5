"""`classify`'s default recipe: a head fitted to frozen vectors, fine-tuning, and cross-validation.

A random head's first gradients distort a pretrained encoder, and a few rows cannot repair that.
Fitting the head first avoids it (Kumar et al., 2022).
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from schemas.artifacts.manifests import TrainingManifest
from schemas.sections.train import USUAL_EPOCHS, Train
from schemas.steps.training import FEW_ROWS, Recipe, TrainerConfig
from trainer.tasks.base import Task
from trainer.tasks.linear_probe import unit_length

_FOLDS, _FOLDS_FOR_TINY = 3, 5
_TINY_ROWS = 300
"""More folds give a closer estimate. Each is another training, which costs little below this."""
ENOUGH_HELD_OUT = 750
"""Unless the spec sets `train.folds`, no further fold is trained once this many rows are scored."""
_ENOUGH_VALIDATION = 200
"""This many validation rows can calibrate a model, so no folds are trained beside them."""
_LEAST_ROWS_TO_FOLD = 10
_EPOCHS = 5
_MOST_EPOCHS = 40
_LEAST_STEPS = 20
_AMPLE_STEPS = 1500
"""A run that would take more steps than this gets fewer epochs, down to the usual three."""
_STEPS_FOR_A_HEAD = 300
"""With fewer steps and under `_FEW_A_LABEL` rows a label, a random head stays far from its best."""
_FEW_A_LABEL = 30
_NAME_RANK = 0.6
"""How many of the other names a row's own must be nearer than, on average. By chance it is half."""


class Plan(NamedTuple):
    """The spec's `train` section with the open keys resolved, and the folds to train besides."""

    train: Train
    folds: int
    stops_early: bool
    """Whether `ENOUGH_HELD_OUT` rows end the cross-validation."""

    def steps(self, rows: int) -> int:
        """Returns about how many steps all the folds and the final model take together."""
        runs = self.folds
        if self.stops_early:
            runs = min(runs, math.ceil(ENOUGH_HELD_OUT * self.folds / rows))
        own = self.train.total_steps(math.ceil(rows / self.train.batch_size))
        return round(own * (1 + runs * (1 - 1 / max(self.folds, 1))))


def plan(recipe: Recipe, train: Train, rows: int, validation_rows: int, rate: float) -> Plan:
    """Chooses what the spec leaves open, given the training rows and the task's usual `rate`."""
    if recipe.least_steps:
        epochs = math.ceil(recipe.least_steps / math.ceil(rows / train.batch_size))
        train = train.model_copy(update={"epochs": min(max(epochs, USUAL_EPOCHS), _MOST_EPOCHS)})
    if recipe.chooses_epochs:
        per_epoch = math.ceil(rows / train.batch_size)
        epochs = max(min(_EPOCHS, round(_AMPLE_STEPS / per_epoch)), USUAL_EPOCHS)
        epochs = max(epochs, math.ceil(_LEAST_STEPS / per_epoch))
        train = train.model_copy(update={"epochs": epochs})
        if recipe.fits_head and rows < FEW_ROWS and not train.learning_rate:
            # At the usual rate, a few rows overwrite more of the encoder than they teach it.
            train = train.model_copy(update={"learning_rate": rate / 2})
    if not recipe.may_cross_validate or rows < _LEAST_ROWS_TO_FOLD:
        return Plan(train, 0, False)
    if train.folds is not None:
        return Plan(train, train.folds, False)
    if validation_rows >= _ENOUGH_VALIDATION or rows >= FEW_ROWS:
        return Plan(train, 0, False)
    return Plan(train, _FOLDS_FOR_TINY if rows < _TINY_ROWS else _FOLDS, True)


def plan_job(config: TrainerConfig, rows: Mapping[str, int], rate: float) -> Plan:
    """Returns the plan of a job whose splits have these numbers of rows."""
    return plan(config.recipe, config.train, rows["train"], rows.get("validation", 0), rate)


def warnings(config: TrainerConfig, task: Task, trained: TrainingManifest, rows: int) -> list[str]:
    """Returns a warning if a key of the spec has switched the recipe off where it matters."""
    train, start = config.train, trained.warm_start
    if config.task.type != "classify" or train.teacher or train.fit_head is not None:
        return []
    has_random_head = start.loaded and "head/kernel" in start.new and not config.recipe.fits_head
    is_few = rows < _FEW_A_LABEL * len(task.vocabularies["label"])
    if not (has_random_head and is_few and 0 < trained.steps < _STEPS_FOR_A_HEAD):
        return []
    key = "train.epochs" if train.steps is None else "train.steps"
    return [
        f"Since {key} is set, the head started at random, which does badly on so few rows. Remove "
        "that key to get the recipe for few rows, or set train.fit_head: true."
    ]


def as_words(label: str) -> str:
    """Returns a name such as `card_arrival` or `BookTable` as the words that it stands for."""
    return re.sub(r"[_/.:|-]+|(?<=[a-z])(?=[A-Z])", " ", label).strip().lower()


def are_words(names: Sequence[str]) -> bool:
    """Returns whether the names could describe their labels, which `3` and `label 3` cannot."""
    spelled = {" ".join(re.findall(r"[^\W\d]+", name)) for name in names} - {""}
    return len(spelled) > max(len(names) / 2, 1)


def names_fit(names: np.ndarray, vectors: np.ndarray, truth: np.ndarray) -> bool:
    """Returns whether rows tend to lie nearer to the name of their label than to other names.

    Args:
        names: The vector of each label's name [labels, size].
        vectors: The rows' vectors [rows, size].
        truth: 1 where a row has a label, and otherwise 0 [rows, labels].
    """
    units = unit_length(vectors)
    nearness = (units - units.mean(0)) @ unit_length(names).T
    ranks = nearness.argsort(1).argsort(1) / (len(names) - 1)
    return bool((ranks * truth).sum() > _NAME_RANK * truth.sum())
