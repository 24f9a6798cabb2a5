"""What a version keeps of its data and its answers, for `weft drift` to compare traffic with."""

from typing import Literal

from pydantic import BaseModel

from schemas.artifacts.manifests import Manifest


class Familiarity(BaseModel):
    """Tells the strangers among one role's texts: those with unusually many unknown words."""

    known: str
    """One bit for the hash of each word of the sampled texts, compressed and in base 64."""
    threshold: float
    """A text is a stranger if more than this share of its distinct words are unknown."""
    texts: int
    strangers: int
    """How many of the sampled `texts` are strangers to all the others."""


class HeldOutAnswers(Manifest):
    """What the model answered on rows that it did not train on. The Exporter writes it."""

    file_name = "assets.extra/held_out.json"
    kind = "export"

    source: Literal["validation", "out-of-fold", "reference"]
    labels: dict[str, int] = {}
    """How often each label was the likeliest."""
    confidences: list[float] = []
    """The highest probability of each row, or of an even sample of them, in order of size."""
    scores: list[float] = []
    """The same for a model that predicts a number."""
    abstentions: dict[str, int] = {}
    """For a model that can abstain: how many rows it `answered`, and `abstained` on."""
