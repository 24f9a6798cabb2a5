"""Finds the slices and labels that a rule applies to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.limits import Outcome
from components.evaluation.gate.per_label import LabelSample
from schemas.artifacts.manifests import Check
from schemas.errors import counted, listing, quote, suggestion
from schemas.sections.gate import EACH_LABEL, Rule

_NEED_OTHER_LABELS = {"precision_macro": "precision", "f1_macro": "f1"}


@dataclass(frozen=True)
class Scope:
    """One metric on one set of rows."""

    sample: Sample | LabelSample
    metric: str
    label: str | None = None
    where: str = ""
    """The slice in words, such as `where team is "billing"`."""

    @property
    def subject(self) -> str:
        return self.metric if self.label is None else f"{self.metric} of {quote(self.label)}"

    def flaw(self, kind: str = "max_drop") -> str | None:
        """Returns why a limit of this kind on the metric would say nothing on these rows.

        Rows of one label hold no false positive. Precision and AUC then mean nothing, and F1 is
        too high for a bound, though its change still shows a change in recall.
        """
        is_flattered = self.metric in ("f1", "f1_macro") and kind in ("at_least", "at_most")
        is_at_risk = is_flattered or self.metric in ("precision", "precision_macro", "auc")
        if not (is_at_risk and self.sample.has_one_label):
            return None
        return (
            f"{self.subject} means nothing, since all these rows have the same label. Measure it "
            "over rows of several labels, as {metric: precision, label: NAME} does"
        )

    def placed(self, outcome: Outcome) -> Outcome:
        """Returns the outcome with its slice named."""
        reason = ", ".join(filter(None, [self.where, outcome.check.reason]))
        return outcome._replace(check=Check(passed=outcome.check.passed, reason=reason))


class Scopes(NamedTuple):
    judged: list[Scope]
    skipped: int = 0
    """The number of slices or labels that have fewer rows than the rule's `min_rows`."""
    lacking: str | None = None
    """The reason why there is nothing to judge."""


def scopes_of(rule: Rule, overall: Sample, slices: Mapping[str, Mapping[str, Sample]]) -> Scopes:
    """Returns what `rule` has to hold on. `slices` are the parts of `overall`."""
    parts, skipped = {"": overall}, 0
    if rule.slice is not None:
        named = {v: part for v, part in slices[rule.slice].items() if rule.value in (None, v)}
        parts = {
            f"where {rule.slice} is {quote(value)}": part
            for value, part in named.items()
            if len(part) >= rule.min_rows
        }
        if not parts:
            return Scopes([], lacking=_no_slice(rule, slices[rule.slice]))
        skipped = len(named) - len(parts)
    if rule.label is None:
        scopes = [slice_scope(rule.metric, part, overall, where) for where, part in parts.items()]
        return Scopes(scopes, skipped)

    present = [
        Scope(sample, rule.metric, label, where)
        for where, part in parts.items()
        for label, sample in (part.labels.samples if part.labels else {}).items()
        if rule.label in (EACH_LABEL, label)
    ]
    scopes = [scope for scope in present if rule.slice or len(scope.sample) >= rule.min_rows]
    lacking = None if scopes else _no_label(rule, overall, bool(present))
    return Scopes(scopes, skipped + len(present) - len(scopes), lacking)


def slice_scope(metric: str, part: Sample, overall: Sample, where: str = "") -> Scope:
    """Returns how to measure a metric on a slice.

    The rows of one true label hold none of that label's false positives. So for the slice that is
    one label, precision and F1 are those of the label over all rows.
    """
    if metric in _NEED_OTHER_LABELS and part is not overall and part.labels and overall.labels:
        labels = list(part.labels.samples)
        if len(labels) == 1 and part.labels.are_all_alike:
            whole = overall.labels.samples[labels[0]]
            if len(whole) == len(part):
                return Scope(whole, _NEED_OTHER_LABELS[metric], labels[0])
    return Scope(part, metric, where=where)


def _no_slice(rule: Rule, slices: Mapping[str, Sample]) -> str:
    remedy = "Add such rows, or lower `min_rows`"
    if rule.value is None:
        return f"no value of {rule.slice} has {rule.min_rows:,} eval rows. {remedy}"
    where = f"where {rule.slice} is {quote(rule.value)}"
    if rule.value in slices:
        return f"{where}, {counted(len(slices[rule.value]), 'row')} are too few. {remedy}"
    return f"there is no eval row {where}. It has: {listing(sorted(slices))}"


def _no_label(rule: Rule, overall: Sample, are_too_few: bool) -> str:
    if not overall.labels:
        return f"this task answers no label, so it has no {rule.metric} of one. Remove the rule"
    if rule.label == EACH_LABEL or are_too_few:
        which = "no label has" if rule.label == EACH_LABEL else f"{quote(rule.label)} has under"
        return f"{which} {counted(rule.min_rows, 'eval row')}. Add such rows, or lower `min_rows`"
    known, rows = list(overall.labels.samples), "eval row" + " of the slice" * bool(rule.slice)
    hint = "" if rule.label in known else suggestion(str(rule.label), known)
    return f"no {rows} has the label {quote(rule.label)}. The labels are: {listing(known)}.{hint}"
