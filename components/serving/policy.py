"""Which of a model's versions are served, and under what labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Policy:
    """TensorFlow Serving's `model_version_policy` and `version_labels`.

    Attributes:
        latest: How many of the highest versions are served, or None for all.
        specific: The versions to serve, in place of the highest.
        labels: The version that each label stands for.
    """

    latest: int | None = 1
    specific: frozenset[int] = frozenset()
    labels: Mapping[str, int] = field(default_factory=dict)

    @property
    def needed(self) -> set[int]:
        """The versions that must be loaded before this policy can take effect."""
        return {*self.specific, *self.labels.values()}
