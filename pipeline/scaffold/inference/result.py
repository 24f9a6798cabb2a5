"""What inference starts from, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pipeline.scaffold.inference.label_choice import Column
from pipeline.scaffold.samples import (
    Sample,
)
from schemas.errors import InputError, Problem, listing, quote
from schemas.tasks import TASKS


@dataclass(frozen=True)
class InferredSpec:
    task: str
    columns: dict[str, Column]
    """The column of each role."""
    values: dict[str, Any] = field(default_factory=dict)
    """The values that fill the template."""
    gate: str | None = "default_rules"
    """The name of the template that writes the gate."""
    template: str | None = None
    """The name of the spec's template. By default it is that of the task's kind of data."""
    collection: dict[str, str] = field(default_factory=dict)
    """The files of `corpus` and `queries`, where the data are judgments."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Further values of the spec by dotted key, such as `data.header` or `task.multi_label`."""
    notes: list[str] = field(default_factory=list)
    """Sentences on what was decided. Those on doubtful decisions start with "Unsure"."""

    def changed(self, settings: Mapping[str, Any], notes: Sequence[str] = ()) -> "InferredSpec":
        """Returns a copy with more settings and notes."""
        return replace(self, settings={**self.settings, **settings}, notes=[*self.notes, *notes])

    @property
    def reads(self) -> str:
        named = ", ".join(
            f"{quote(own) if isinstance(own, str) else ' and '.join(map(quote, own))} as {role}"
            for role, own in self.columns.items()
        )
        if self.template == "table":
            kinds = ("numbers", "categories", "targets")
            lists = [f"{listing(own)} as {kind}" for kind in kinds if (own := self.values[kind])]
            return "; ".join(filter(None, [*lists, named]))
        if self.template == "corpus":
            return named or "each file as a document, known by its path"
        is_search = TASKS[self.task].source == "search"
        if self.collection:
            return "judgments, a corpus and queries"
        return named or ("a BEIR folder" if is_search else "documents between blank lines")


@dataclass(frozen=True)
class Seen:
    """A sample, with what is known of its columns."""

    path: str
    sample: Sample
    known: dict[str, Column]
    """The columns that the user or the format has given a role."""
    is_bare: bool
    """Whether the file has no header, so that the columns' names say nothing."""

    def named(self, usual: Mapping[str, Column], names: Sequence[str]) -> dict[str, Column]:
        """Returns the `known` columns of the roles in `names`, and the `usual` ones of the rest."""
        known = {role: own for role, own in self.known.items() if role in names}
        return {role: own for role, own in usual.items() if own not in column_names(known)} | known

    def refusal(self, needs: str) -> InputError:
        return InputError(Problem(f"needs {needs}. It has: {listing(self.sample)}.", self.path))


def column_names(columns: Mapping[str, Column]) -> list[str]:
    """Returns every column that has a role."""
    return [name for own in columns.values() for name in ([own] if isinstance(own, str) else own)]


def gated(drafted: InferredSpec, labels: Mapping[str, int]) -> InferredSpec:
    """Gives a classifier the rules that suit the counts of its labels."""
    if drafted.settings.get("task.multi_label"):
        return replace(
            drafted, values=drafted.values | {"metric": "f1_micro"}, gate="default_rules"
        )
    column = drafted.columns.get("label")
    if drafted.values.get("metric") != "accuracy" or not isinstance(column, str) or len(labels) < 2:
        return replace(drafted, gate="default_rules")
    commonest = max(labels.values()) / sum(labels.values())
    values = {"label": column, "at_least": round(commonest + (1 - commonest) / 10, 3)}
    return replace(drafted, values=drafted.values | values, gate="label_rules")
