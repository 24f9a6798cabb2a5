"""The function that TFX's stock Transform calls."""

from typing import Any

from schemas.steps.data import TransformConfig
from trainer.io.analysis import Columns
from trainer.tasks.base import task_class


def preprocessing_fn(inputs: Columns, custom_config: dict[str, Any]) -> Columns:
    """Runs the task's `analyse` on the training rows."""
    options = TransformConfig.model_validate(custom_config).task
    return dict(task_class(options).analyse(options, inputs))
