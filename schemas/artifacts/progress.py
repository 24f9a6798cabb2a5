"""The state that training needs in order to resume, besides its variables."""

from pydantic import BaseModel

from schemas.artifacts.manifests import Manifest, Measured


class LossScale(BaseModel):
    """The dynamic loss scale for float16. `calm_steps` counts the steps since it last changed."""

    factor: float = 2.0**15
    calm_steps: int = 0


class Validations(BaseModel):
    last_step: int = 0
    best_step: int = 0
    best: dict[str, Measured] = {}
    misses: int = 0
    """The number of consecutive validations without improvement."""


class Progress(Manifest):
    """Training progress. The data position, masks and dropout follow from the seed and `step`."""

    file_name = "progress.json"
    kind = "checkpoint"

    step: int = 0
    examples: int = 0
    words: int = 0
    seconds: float = 0.0
    precision: dict[str, str] = {}
    """What training computed in, under the kind of its device. A resumed run keeps it."""
    scale: LossScale = LossScale()
    validations: Validations = Validations()
    recent_losses: list[float] = []
    curves: dict[str, list[tuple[int, Measured]]] = {}
