"""What the Exporter fitted to held-out rows. It is part of the export's manifest."""

from typing import Literal

from pydantic import BaseModel

from schemas.errors import counted

Source = Literal["validation", "out-of-fold"]


class Abstention(BaseModel):
    """When the export answers `abstained`, and how that did on the held-out rows."""

    threshold: float
    """The least `confidence` that is answered."""
    least_similarity: float | None = None
    """The least cosine to a prototype of the training rows that is answered."""
    answered: int
    right: int
    bound: float
    """The lower confidence bound of the answered rows' precision."""
    is_met: bool
    """Whether the bound reaches `task.abstain.precision`."""


class Calibration(BaseModel):
    temperature: float = 1.0
    """Divides the logits before they become probabilities."""
    rows: int = 0
    """The number of held-out rows that it was fitted to."""
    source: Source | None = None
    """None if there were too few, so that the temperature is 1 or that of the starting model."""
    thresholds: dict[str, float] = {}
    """For `threshold: auto`: that of each label."""
    abstention: Abstention | None = None
    answer_threshold: float | None = None
    """For `answer`: by how much a span's logits must exceed those of no answer."""

    @property
    def summary(self) -> str:
        if self.answer_threshold is not None:
            origin = f"fitted to {counted(self.rows, 'validation question')}"
            return (
                f"answers nothing unless a span leads by {self.answer_threshold:.3g}, which was "
                f"{origin if self.source else 'not fitted'}"
            )
        if self.source:
            rows = counted(self.rows, f"{self.source} row")
            text = f"temperature {self.temperature:.3g}, fitted to {rows}"
        elif self.temperature != 1:
            text = f"temperature {self.temperature:.3g}, as in the starting model"
        else:
            text = "none, for lack of held-out predictions"
        if self.thresholds:
            values = self.thresholds.values()
            text += f"; thresholds from {min(values):.2f} to {max(values):.2f}"
        if own := self.abstention:
            text += f"; abstains below a confidence of {own.threshold:.3f}"
            text += " and on unfamiliar text" * (own.least_similarity is not None)
        return text
