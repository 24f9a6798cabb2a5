"""The base class of the ways to score an export."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from components.base.jobs import Jobs
from components.base.task_source import TaskSource
from schemas.artifacts.results import ScoresManifest

SAMPLE_ROWS = 20


@dataclass(frozen=True)
class Scoring(abc.ABC):
    source: TaskSource
    export: str
    examples: str
    queries: str | None
    """For search: CandidateGen's output."""
    depth: int
    artefact: str
    """The folder that the scores are written to."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """Today's names of the export's labels, where they differ."""
    retired: frozenset[str] = frozenset()
    """The labels that are no longer judged."""
    candidate: str | None = None
    """For a baseline: the export that it is compared with."""

    @abc.abstractmethod
    def run(self, jobs: Jobs) -> ScoresManifest:
        """Writes one shard of units for each shard of the eval split."""

    @abc.abstractmethod
    def sample(self) -> list[dict[str, Any]]:
        """Returns about `SAMPLE_ROWS` raw inputs, to time the export with."""
