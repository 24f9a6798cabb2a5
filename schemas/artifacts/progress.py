"""How far a training has come: all that it needs to go on, beside its variables."""

from pydantic import BaseModel

from schemas.artifacts.manifests import Manifest, Measured


class LossScale(BaseModel):
    factor: float = 2.0**15
    calm_steps: int = 0


class Validations(BaseModel):
    last_step: int = 0
    best_step: int = 0
    best: dict[str, Measured] = {}
    misses: int = 0
    """How many in a row brought no gain."""


class Progress(Manifest):
    """The place in the data, the masks and dropout all follow from the seed and `step`."""

    file_name = "progress.json"
    kind = "checkpoint"

    step: int = 0
    examples: int = 0
    words: int = 0
    seconds: float = 0.0
    scale: LossScale = LossScale()
    validations: Validations = Validations()
    recent_losses: list[float] = []
    curves: dict[str, list[tuple[int, Measured]]] = {}
