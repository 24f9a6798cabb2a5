"""The options of `evidence`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from schemas import roles
from schemas.roles import Role
from schemas.sections.model import DEFAULT_ENCODER
from schemas.sections.train import Train
from schemas.tasks.base import register
from schemas.tasks.classify import LabelOptions

ENTAILMENT_ENCODER = "cross-encoder/nli-MiniLM2-L6-H768"
LAYERS, HIDDEN = 2, 128
MAX_VECTORS = 4096
"""The most vectors in one row. They all attend to each other."""
CLAIM = Role("claim", "text", served=True, groups=True)
PIECES = Role("evidence", "texts", served=True, aliases=("evidences",))
VECTORS = Role("vectors", "array", served=True)
MASK = Role("mask", "array", required=False, served=True, per="vectors")
_COMMON = (roles.LABEL, roles.WEIGHT, roles.ID)

Side = Annotated[int, Field(ge=1, le=16384)]


@register
class EvidenceOptions(LabelOptions):
    """A label for a claim, from several texts or from their stored vectors."""

    type: Literal["evidence"] = "evidence"
    vector_shape: tuple[Side, Side] | None = None
    """The shape [positions, hidden] of one piece. Set it to read stored vectors, not texts."""
    reading: Literal["together", "apart"] | None = None
    """How the frozen encoder reads claim and text. By default `apart` for an embedding model."""
    max_pieces: int = Field(default=16, ge=1, le=256)
    """How many of a row's pieces of evidence are read."""
    layers: int | None = Field(default=None, ge=1, le=24)
    """Combines the pieces by a Transformer with this many layers, not by a linear classifier."""
    hidden: int | None = Field(default=None, ge=32, le=4096, multiple_of=32)
    """Combines them by a Transformer of this width. The two keys default to 2 and 128."""

    implementation = "trainer.tasks.evidence.task:Evidence"
    roles = (CLAIM, PIECES, VECTORS, MASK, *_COMMON)
    defaults: ClassVar = {
        "model": {"encoder": ENTAILMENT_ENCODER},
        "train": {"epochs": 10, "learning_rate": 3e-4},
    }
    padded: ClassVar = {"weights": "pieces"}

    @classmethod
    def defaults_under(cls, task: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        # An entailment model is of use only where it reads claim and piece as a pair.
        embeds = task.get("vector_shape") or task.get("reading") == "apart"
        return {"model": {"encoder": DEFAULT_ENCODER}} if embeds else {}

    @field_validator("vector_shape", mode="before")
    @classmethod
    def _hidden_alone(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [1, *given] if len(given) == 1 else given
        return [1, given]

    @model_validator(mode="after")
    def _fits(self) -> "EvidenceOptions":
        if self.vector_shape and self.reading:
            raise ValueError("`reading` is for texts, and `vector_shape` for vectors. Keep one.")
        if self.vector_shape and self.vector_shape[0] * self.max_pieces > MAX_VECTORS:
            raise ValueError(f"a row may have {MAX_VECTORS:,} vectors. Lower `max_pieces`.")
        return self

    @property
    def is_linear(self) -> bool:
        """Whether no Transformer combines the pieces. A user's own subclass builds on that one."""
        return self.type == "evidence" and not (self.layers or self.hidden or self.vector_shape)

    def parts(self, train: Train) -> dict[str, dict[str, Any]]:
        return {name: {"frozen": True} for name in ("centre", "scale") if self.is_linear}

    @property
    def chosen_roles(self) -> list[Role]:
        if not (shape := self.vector_shape):
            return [CLAIM, PIECES, *_COMMON]
        return [CLAIM, replace(VECTORS, shape=shape), replace(MASK, shape=shape[:1]), *_COMMON]
