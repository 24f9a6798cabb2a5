"""The configurations of the steps from records to a model."""

from pydantic import BaseModel

from schemas.sections.data import FileLayout
from schemas.sections.export import Precision
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.steps.task import TaskConfig

FEW_ROWS = 5000
"""With fewer training rows, `classify`'s recipe cross-validates and cuts no validation split."""


class Recipe(BaseModel):
    """What the spec leaves to the Trainer, most of all for `classify`."""

    chooses_epochs: bool = False
    fits_head: bool = False
    may_cross_validate: bool = False
    least_steps: int = 0
    """For another task with `epochs: auto`: its `least_steps`."""


class TrainerConfig(TaskConfig):
    train: Train
    recipe: Recipe = Recipe()
    layout: FileLayout = FileLayout()
    """Set only in a definition without an Exporter, whose Trainer writes the export."""
    hardware: Hardware = Hardware()
    checkpoints: str | None = None
    """A folder that outlives the run, for the checkpoints that a killed run resumes from."""
    occasion: str = ""
    """A new value for each multi-worker run, because a worker with a cache hit would not join."""


class ExporterConfig(TaskConfig):
    layout: FileLayout
    """How the training files were read. The export records it for `weft predict`."""
    onnx: Precision | None = None
