"""How a Beam worker comes by the task, which holds graphs and cannot be pickled."""

import functools
from dataclasses import dataclass

from schemas.steps import TaskConfig
from trainer.tasks.base import Task, load_task


@dataclass(frozen=True)
class TaskSource:
    config: str
    """A `TaskConfig` as JSON."""
    transform_graph: str
    encoder: str

    def load(self) -> Task:
        return _load(self)


@functools.lru_cache(maxsize=1)
def _load(source: TaskSource) -> Task:
    config = TaskConfig.model_validate_json(source.config)
    return load_task(config, source.transform_graph, source.encoder)
