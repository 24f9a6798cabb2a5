"""The options of `evidence`."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from schemas import roles
from schemas.roles import Role
from schemas.tasks.base import register
from schemas.tasks.classify import LabelOptions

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
    layers: int = Field(default=2, ge=1, le=24)
    """The number of layers in the Transformer that combines the pieces."""
    hidden: int = Field(default=128, ge=32, le=4096, multiple_of=32)
    """That Transformer's width."""

    implementation = "trainer.tasks.evidence.task:Evidence"
    roles = (CLAIM, PIECES, VECTORS, MASK, *_COMMON)
    defaults: ClassVar = {"train": {"epochs": 10, "learning_rate": 3e-4}}
    padded: ClassVar = {"weights": "pieces"}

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
    def chosen_roles(self) -> list[Role]:
        if not (shape := self.vector_shape):
            return [CLAIM, PIECES, *_COMMON]
        return [CLAIM, replace(VECTORS, shape=shape), replace(MASK, shape=shape[:1]), *_COMMON]
