"""Loads the task or an export once in each Beam worker. They hold graphs and cannot be pickled."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from components.base.exports import load_export
from schemas.steps.task import TaskConfig
from trainer.tasks.base import Task, load_task

if TYPE_CHECKING:  # `weft predict` should not pay for importing TFX
    from tfx.types import Artifact

__all__ = ["TaskSource", "load_export"]


@dataclass(frozen=True)
class TaskSource:
    """What a worker needs to build the task. It can be pickled."""

    config: str
    """A `TaskConfig` as JSON."""
    transform_graph: str
    encoder: str | None

    @classmethod
    def of(
        cls, config: TaskConfig, transform_graph: "Artifact", encoder: "Artifact | None"
    ) -> "TaskSource":
        described = config.model_dump_json(include=set(TaskConfig.model_fields))
        return cls(described, transform_graph.uri, encoder and encoder.uri)

    def load(self) -> Task:
        """Returns the task, which is built at the first call in a process."""
        return _load(self)


@functools.lru_cache(maxsize=1)
def _load(source: TaskSource) -> Task:
    config = TaskConfig.model_validate_json(source.config)
    return load_task(config, source.transform_graph, source.encoder)
