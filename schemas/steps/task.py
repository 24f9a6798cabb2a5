"""The part of the spec from which any step can build the task."""

from typing import Any

from pydantic import BaseModel

from schemas.sections.model import Model
from schemas.sections.train import Teaching
from schemas.tasks import AnyTask


class TaskConfig(BaseModel):
    task: AnyTask
    model: Model = Model()
    extra_metrics: list[str] = []
    teaching: Teaching | None = None
    fits_head: bool = False
    """Whether the head is fitted to frozen vectors, which needs the encoder's own pooling."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling validates again, which imports the module of a user's own task.
        return type(self).model_validate_json, (self.model_dump_json(),)
