"""The parts of `classify`'s default recipe that follow from the spec, before any row is counted."""

from collections.abc import Iterator

from schemas.errors import Problem
from schemas.sections.model import EncoderSize
from schemas.sections.train import Train
from schemas.spec.root import Spec
from schemas.steps.training import FEW_ROWS, Recipe
from schemas.tasks.classify import LabelOptions

_VALIDATING_KEYS = ("monitor", "validate_every", "patience")


def recipe_of(spec: Spec) -> Recipe:
    """Returns what the Trainer may choose. A key that the spec sets always decides."""
    train = spec.train
    if spec.task.type != "classify" or train.teacher or not train.total_steps(per_epoch=1):
        is_open = train.epochs == "auto" and train.steps is None
        return Recipe(least_steps=spec.task.least_steps * is_open)
    is_pretrained = not isinstance(spec.model.encoder, EncoderSize)
    is_open = is_pretrained and train.epochs == "auto" and train.steps is None
    # A search for the best length must not lose the rest of the recipe.
    is_searched = bool(spec.tune and spec.tune.space.keys() & {"train.epochs", "train.steps"})
    fits_head = is_open or (is_pretrained and is_searched)
    fits_head = fits_head if train.fit_head is None else train.fit_head
    may_fold = (is_open or fits_head) and not spec.tune if train.folds is None else train.folds > 0
    return Recipe(chooses_epochs=is_open, fits_head=fits_head, may_cross_validate=may_fold)


def least_to_validate(spec: Spec) -> int:
    """Returns the number of rows from which `data.validation: auto` cuts a validation split."""
    is_asked_for = spec.tune or any(
        getattr(spec.train, key) != getattr(Train(), key) for key in _VALIDATING_KEYS
    )
    may_go_without = recipe_of(spec).may_cross_validate and not is_asked_for
    return FEW_ROWS if spec.data.validation == "auto" and may_go_without else 0


def misfits(spec: Spec) -> Iterator[Problem]:
    """Finds the recipe's keys where they cannot apply, and thresholds with no rows to fit them."""
    task, train = spec.task, spec.train
    for name in ("fit_head", "folds"):
        if getattr(train, name) and (task.type != "classify" or train.teacher):
            message = "is for `classify` without a teacher. Remove it."
            yield Problem(message, key=("train", name))
    fitted = task.fitted if isinstance(task, LabelOptions) else None
    if fitted and spec.data.validation == 0 and not recipe_of(spec).may_cross_validate:
        message = (
            "is fitted to held-out rows, and data.validation is 0. Remove that key, or set "
            "train.folds: 5."
        )
        yield Problem(message, key=("task", fitted))
