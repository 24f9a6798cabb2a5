"""What the ways of scoring share."""

import abc
from dataclasses import dataclass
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

    @abc.abstractmethod
    def run(self, jobs: Jobs) -> ScoresManifest:
        """Writes one shard of units for each shard of the eval split."""

    @abc.abstractmethod
    def sample(self) -> list[dict[str, Any]]:
        """Gives about `SAMPLE_ROWS` raw inputs, to time the export with."""
