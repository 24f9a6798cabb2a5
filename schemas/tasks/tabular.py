"""The options of `tabular`."""

import re
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt, model_validator

from schemas import records, roles
from schemas.errors import Problem, listing, quote, unknown
from schemas.roles import Kind, Role
from schemas.sections.base import Names
from schemas.sections.data import Data
from schemas.sections.model import Model
from schemas.sections.train import Train
from schemas.tasks import classify, regress
from schemas.tasks.base import register
from schemas.tasks.classify import LabelOptions

MOST_COLUMNS = 1000
_TAKEN = {"label", "weight", "id", "score", records.FILE, records.LINE, records.CELLS}
Cross = Annotated[list[str], Field(min_length=2)]


def input_name(column: str) -> str:
    """Returns a column's name in the export, where TensorFlow allows only some characters."""
    spelled = (c if c.isascii() else f"u{ord(c):x}" if c.isalnum() else " " for c in column.lower())
    name = "_".join(re.findall("[a-z0-9]+", "".join(spelled)))
    name = name if name[:1].isalpha() else f"x{name}"
    return f"{name}_" if name in _TAKEN else name


@register
class TabularOptions(LabelOptions):
    """A label, or numbers, for a row of numbers and categories (Cheng et al., 2016)."""

    type: Literal["tabular"] = "tabular"
    model: Literal["baseline", "linear", "dnn", "wide_deep"] = "wide_deep"
    """`baseline` has only a bias. `wide_deep` sums the logits of `linear` and `dnn`."""
    numbers: Names = Field(default=[], max_length=MOST_COLUMNS)
    """The columns of numbers. Each is read both standardised and as a quantile bucket."""
    categories: Names = Field(default=[], max_length=MOST_COLUMNS)
    """Columns of categories."""
    crosses: list[Cross] = Field(default=[], max_length=MOST_COLUMNS)
    """Lists of columns to cross. The linear part gets a weight for each combination of values."""
    targets: Names = Field(default=[], max_length=MOST_COLUMNS)
    """Columns of numbers to predict. Without any, it predicts the role `label`."""
    buckets: int = Field(default=100, ge=2, le=1000)
    """The number of quantile buckets for each column of numbers."""
    cross_buckets: int = Field(default=100_000, ge=1, le=10_000_000)
    """All crosses are hashed into this many weights."""
    vocabulary: int = Field(default=100_000, ge=1, le=1_000_000)
    """How many of the commonest categories are known, over all columns."""
    min_count: PositiveInt = 2
    """A category with fewer rows counts as unknown, so that the unknown category is trained."""
    embedding: int = Field(default=8, ge=1, le=1024)
    """The size of a category's vector in the deep part."""
    hidden: list[Annotated[int, Field(ge=1, le=8192)]] = Field(default=[128, 64], max_length=16)
    """The widths of the deep part's layers."""

    has_encoder = False
    roles = (replace(roles.LABEL, aliases=("target", "class")), roles.WEIGHT, roles.ID)
    outputs = ("label", "score")
    metrics: ClassVar = classify.METRICS | regress.METRICS
    defaults: ClassVar = {
        "model": {"dropout": 0.1},
        "train": {
            "epochs": 10,
            "batch_size": 128,
            "optimizer": "adagrad",
            "learning_rate": 0.05,
            "warmup": 0,
            "clip_norm": 0,
        },
    }

    @model_validator(mode="after")
    def _columns_fit(self) -> "TabularOptions":
        if not self.numbers and not self.categories:
            raise ValueError(
                "name its columns: {type: tabular, numbers: [age], categories: [job]}."
            )
        named: dict[str, str] = {}
        for column in (*self.numbers, *self.categories, *self.targets):
            if (name := input_name(column)) in named:
                twins = f"{quote(named[name])} and {quote(column)}"
                raise ValueError(f"{twins} count as one column. Name it once, or rename one.")
            named[name] = column
        features = [*self.numbers, *self.categories]
        for column in (column for cross in self.crosses for column in cross):
            if input_name(column) not in map(input_name, features):
                raise ValueError(f"`crosses` has the {unknown('column', column, features)}")
        if self.targets and self.class_weights:
            raise ValueError("`class_weights` are for labels, not for `targets`. Remove one key.")
        return self

    @property
    def implementation(self) -> str:  # type: ignore[override]
        return f"trainer.tasks.tabular.task:Tabular{'Regress' if self.targets else 'Classify'}"

    @property
    def imitated(self) -> str | None:
        return None if self.targets else super().imitated

    @property
    def has_wide(self) -> bool:
        return self.model in ("linear", "wide_deep")

    @property
    def has_deep(self) -> bool:
        return self.model in ("dnn", "wide_deep")

    @property
    def chosen_roles(self) -> list[Role]:
        def role(column: str, kind: Kind) -> Role:
            return Role(input_name(column), kind, served=kind != "number", aliases=(column,))

        own = [role(column, "measure") for column in self.numbers]
        own += [role(column, "nominal") for column in self.categories]
        own += [role(column, "number") for column in self.targets]
        # A feature that happens to be called `weight` is not the row's weight in the loss.
        taken = {r.name.rstrip("_") for r in own}
        label, *others = self.roles
        return own + ([] if self.targets else [label]) + [r for r in others if r.name not in taken]

    @property
    def reported(self) -> list[str]:
        return list(regress.METRICS if self.targets else classify.METRICS)

    def parts(self, train: Train) -> dict[str, dict[str, Any]]:
        # The usual rates and accumulators of both optimizers are for a loss summed over the batch.
        summed = {"*": {"gradient_scale": train.batch_size}} if train.optimizer == "adagrad" else {}
        wide = {"wide": {"optimizer": "ftrl", "gradient_scale": train.batch_size}}
        return {**summed, **(wide if self.has_wide else {})}

    def why_not(self, metric: str, depth: int) -> str | None:
        if metric in self.metrics and metric not in self.reported:
            kind = "labels" if self.targets else "`targets`"
            return f"is for {kind}. Name one of: {listing(self.reported)}."
        return None

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        problems = super().misfits(data, model)
        chosen = {role.name for role in self.chosen_roles}
        for name in data.columns.keys() - chosen:
            message = "is not read: `task` names targets, or a column of this name. Remove it."
            problems.append(Problem(message, key=("data", "columns", name)))
        label = data.column("label") or "label"
        if not self.targets and input_name(label) in chosen:
            message = f"{quote(label)} is the label, so it cannot be an input too. Remove it here."
            problems.append(Problem(message, key=("task",)))
        return problems
