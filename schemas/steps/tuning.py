"""The configuration of the Tuner."""

from pydantic import BaseModel

from schemas.spec.root import Spec
from schemas.tasks import TaskOptions


class TunerConfig(BaseModel):
    spec: Spec
    """The spec, with defaults in place of the keys that no trial depends on."""
    root: str | None
    """A folder that outlives the run. Without one, a killed search starts again."""

    @property
    def task(self) -> TaskOptions:
        return self.spec.task
