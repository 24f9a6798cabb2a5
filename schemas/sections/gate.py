"""The spec's `gate` section."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from schemas.errors import unknown
from schemas.sections.base import Section

COSTS = ("latency_ms", "latency_p95_ms", "size_mb")
"""The serving costs that a rule can bound, in addition to the task's metrics."""
TEXT_LENGTH = "text_length"
"""A slice that all data have. It groups rows by the number of characters in their inputs."""
LEAST_ROWS = 30
LABEL_METRICS = ("precision", "recall", "f1")
"""The metrics of one label, which a rule names together with `label`."""
EACH_LABEL = "each"


def _label_metrics(task: Any) -> tuple[str, ...]:
    return LABEL_METRICS if task and "precision_macro" in task.metrics else ()


def _check_metric(name: str, info: ValidationInfo) -> str:
    task = info.context and info.context["task"]
    others = [*COSTS, *_label_metrics(task)] if info.field_name == "metric" else []
    if task and not task.direction(name) and name not in others:
        raise ValueError(unknown("metric", name, [*task.metrics, *others]))
    return name


MetricName = Annotated[str, AfterValidator(_check_metric)]


class Bounds(Section):
    at_least: float | None = None
    """The lowest value that passes."""
    at_most: float | None = None
    """The highest value that passes."""

    @model_validator(mode="after")
    def _can_be_met(self) -> "Bounds":
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("`at_least` is above `at_most`, so no model could pass.")
        if not self.limits and not getattr(self, "beats_trivial", False):
            names = [f"`{name}`" for name in _LIMITS if name in type(self).model_fields]
            raise ValueError(f"a rule needs {', '.join(names[:-1])} or {names[-1]}.")
        return self

    @property
    def limits(self) -> dict[str, float]:
        given = {name: getattr(self, name, None) for name in _LIMITS}
        return {name: limit for name, limit in given.items() if limit is not None}


_LIMITS = ("at_least", "at_most", "max_drop", "min_gain")


class Rule(Bounds):
    """Limits on a metric, over all eval rows or in each slice."""

    metric: MetricName
    """One of the task's metrics, or `latency_ms`, `latency_p95_ms` or `size_mb`."""
    label: str | None = None
    """For `precision`, `recall` and `f1`: the label to measure, or `each` for every label."""
    max_drop: NonNegativeFloat | None = None
    """How much worse than the version in service the model may be, in the metric's own units."""
    min_gain: NonNegativeFloat | None = None
    """How much better it must be. It must also be no worse on the labels that both models know."""
    beats_trivial: bool = False
    """Whether the model must clearly beat the commonest label, the mean or a random order."""
    confidence: float | None = Field(default=None, ge=0.5, le=0.999)
    """With this, the one-sided bound must meet the limits, not just the estimate."""
    slice: str | None = None
    """A column, or `text_length`. The rule then holds for each of its values."""
    value: str | None = None
    """Only this value of the slice."""
    min_rows: PositiveInt = LEAST_ROWS
    """A slice with fewer rows is not judged. With `label` and no `slice`, 1 row of a label."""

    @model_validator(mode="before")
    @classmethod
    def _judge_rare_labels(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("label") and given.get("slice") is None:
            return {**given, "min_rows": given.get("min_rows") or 1}
        return given

    @model_validator(mode="after")
    def _keys_agree(self, info: ValidationInfo) -> "Rule":
        task = info.context and info.context["task"]
        if self.label is not None and self.metric not in LABEL_METRICS:
            raise ValueError(f"`label` goes with precision, recall or f1, not with {self.metric}.")
        is_of_label = (
            task and self.metric in _label_metrics(task) and not task.direction(self.metric)
        )
        if is_of_label and self.label is None:
            raise ValueError(
                f"say whose {self.metric} is meant: `label: NAME` or `label: {EACH_LABEL}`. For "
                f"the mean over all labels, name {self.metric}_macro."
            )
        if self.beats_trivial and (self.label or self.slice or self.metric in COSTS):
            raise ValueError("`beats_trivial` is for a metric of the task over all eval rows.")
        if self.value is not None and self.slice is None:
            raise ValueError("`value` needs the `slice` that it is a value of.")
        if self.metric in COSTS and (
            self.limits.keys() != {"at_most"} or self.slice or self.confidence
        ):
            raise ValueError(f"a rule on {self.metric} takes `at_most` only.")
        return self


def _text_or_bounds(given: Any) -> Any:
    if isinstance(given, dict):
        return Bounds.model_validate(given)
    if isinstance(given, list | bool):
        return json.dumps(given)
    if not isinstance(given, str | Bounds):
        raise ValueError("write a text, or bounds on a number: {at_least: 0.5}.")
    return given


def entity_pairs(given: Any) -> list[tuple[str, str]]:
    """Returns the text and the label of each entity that a must-pass example names."""
    pairs: list[Any] = []
    try:
        given = json.loads(given) if isinstance(given, str) else given
        for item in given if isinstance(given, list) else [given]:
            if isinstance(item, dict) and item.keys() == {"text", "label"}:
                item = [item["text"], item["label"]]
            pairs += item.items() if isinstance(item, dict) else [item]
    except ValueError:
        pairs = [None]
    if not all(isinstance(p, list | tuple) and list(map(type, p)) == [str, str] for p in pairs):
        raise ValueError("write `entities` as [{text: Oslo, label: place}], or as [] for none.")
    return [(text, label) for text, label in pairs]


class MustPass(Section):
    """Examples that the model must get right."""

    examples: list[dict[str, Annotated[str | Bounds, BeforeValidator(_text_or_bounds)]]] = Field(
        min_length=1
    )
    """Each gives the inputs by role, and what some outputs must be: {text: Hi, label: greeting}.

    With an index, {query: TEXT, document: ID} must be found, within `top_k` if that is given.
    """

    @field_validator("examples", mode="before")
    @classmethod
    def _entities_as_pairs(cls, given: Any) -> Any:
        """Stores `entities` as the JSON of its [text, label] pairs, however it is written."""
        return (
            [
                own | {"entities": json.dumps(entity_pairs(own["entities"]))}
                if isinstance(own, dict) and "entities" in own
                else own
                for own in given
            ]
            if isinstance(given, list)
            else given
        )


def is_must_find(example: Mapping[str, object]) -> bool:
    """Returns whether an example names no output, so that its `document` is an id to find."""
    return example.keys() <= {"query", "document", "top_k"}


def _choose_rule(given: Any, info: ValidationInfo) -> Rule | MustPass:
    if isinstance(given, Rule | MustPass):
        return given
    kind = MustPass if isinstance(given, dict) and "examples" in given else Rule
    return kind.model_validate(given, context=info.context)


AnyRule = Annotated[Rule | MustPass, BeforeValidator(_choose_rule)]


def metric_rules(gate: list[Rule | MustPass]) -> list[Rule]:
    """Returns the rules on the task's metrics, leaving out costs and must-pass examples."""
    return [rule for rule in gate if isinstance(rule, Rule) and rule.metric not in COSTS]


def gates_latency(gate: list[Rule | MustPass]) -> bool:
    """Returns whether a rule depends on a timing, which needs an otherwise idle machine."""
    return any(isinstance(rule, Rule) and rule.metric.startswith("latency") for rule in gate)
