"""The spec's `tune` section."""

import math
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)

from schemas.sections.base import Section

_MOST_CHOICES = 100


class Range(Section):
    """The numbers from `low` to `high`. They are whole if the key takes only whole ones."""

    low: float
    """The least value."""
    high: float
    """The greatest value."""
    log: bool | None = None
    """Whether to draw on a log scale. By default it is so if `high` is ten times `low` or more."""

    @model_validator(mode="after")
    def _has_values(self) -> "Range":
        if self.low >= self.high:
            raise ValueError(f"`low` ({self.low:g}) must be below `high` ({self.high:g}).")
        if self.log and self.low <= 0:
            raise ValueError("a log scale needs a `low` above 0.")
        return self

    @property
    def is_log(self) -> bool:
        return 0 < 10 * self.low <= self.high * (1 + 1e-9) if self.log is None else self.log

    @property
    def middle(self) -> float:
        return math.sqrt(self.low * self.high) if self.is_log else (self.low + self.high) / 2

    def rounded(self, value: float) -> float:
        """Returns the value with few digits, so that it can be read and copied into a spec."""
        scale = min(value, self.high - self.low) if self.is_log else self.high - self.low
        return min(max(round(value, 2 - math.floor(math.log10(scale))), self.low), self.high)


def _choices_or_range(given: Any) -> Any:
    if isinstance(given, dict | Range):
        return Range.model_validate(given)
    if not isinstance(given, list) or not 2 <= len(given) <= _MOST_CHOICES:
        raise ValueError(
            f"write 2 to {_MOST_CHOICES} choices, as in [16, 32], or a range, as in "
            "{low: 1e-5, high: 1e-3}."
        )
    return given


Values = Annotated[Range | list[Any], BeforeValidator(_choices_or_range)]


class Tune(Section):
    """A search for the settings that do best on the validation rows."""

    space: dict[str, Values] = Field(min_length=1)
    """For keys of `train`, `model` and `task`, such as `train.epochs`: choices, or a range."""
    trials: int = Field(default=12, ge=2, le=1000)
    """The most settings to try."""
    minutes: PositiveFloat | None = None
    """No further trial starts once the trials have taken this long."""
    stop_early: bool = True
    """Whether a trial stops once it is worse than the median of the finished ones was by then."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed of the search. `train.seed` is that of each training."""

    @field_validator("space", mode="before")
    @classmethod
    def _dotted(cls, given: Any) -> Any:
        """Joins nested keys, which is how `--set tune.space.train.epochs=[1,2]` arrives."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in _flat(given).items() if value is not None}


def _flat(nested: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        # `min` and `max` are no keys of a range, and get its error message.
        if isinstance(value, dict) and not value.keys() & {"low", "high", "min", "max"}:
            flat |= {f"{key}.{name}": own for name, own in _flat(value).items()}
        else:
            flat[key] = value
    return flat
