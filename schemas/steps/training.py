"""The configurations of the steps from records to a model."""

from schemas.sections.data import FileLayout
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.steps.task import TaskConfig


class TrainerConfig(TaskConfig):
    train: Train
    layout: FileLayout
    hardware: Hardware = Hardware()
    checkpoints: str | None = None
    """A folder that outlives the run, for the checkpoints that a killed one resumes from."""
    occasion: str = ""
    """Differs at each run of several workers, since one that used its cache would not join."""
