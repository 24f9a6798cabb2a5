"""The parts that a table's columns can play."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "category", "weight", "id"]


@dataclass(frozen=True)
class Role:
    name: str
    kind: Kind
    required: bool = True
    """An optional role is used when the spec maps it or a column has its name."""
    served: bool = False
    """Whether the exported model takes it as an input."""

    @property
    def is_number(self) -> bool:
        return self.kind == "weight"


TEXT = Role("text", "text", served=True)
TEXT_PAIR = Role("text_pair", "text", required=False, served=True)
LABEL = Role("label", "category")
WEIGHT = Role("weight", "weight", required=False)
ID = Role("id", "id", required=False)
