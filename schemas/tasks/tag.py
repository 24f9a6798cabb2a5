"""The options of `tag`."""

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import PositiveInt

from schemas import roles
from schemas.roles import Role
from schemas.tasks.base import Better, TaskOptions, register

TEXT = replace(roles.TEXT, aliases=("tokens", "words", "sentence", "data"), may_be_words=True)
ENTITIES = Role(
    "label",
    "entities",
    aliases=("entities", "ents", "spans", "ner_tags", "tags", "ner", "labels", "slots"),
    of="text",
)
WORDS = Role("words", "array", served=True, shape=(2,))
"""The further input of the signature `given_words`: the start and the end of each word."""
FIELDS = {"label": "labels", "start": "starts", "end": "ends", "text": "texts", "score": "scores"}
"""For each field of an entity, the output that holds it."""


@register
class TagOptions(TaskOptions):
    """The entities in a text of any length, each with its label and its offsets."""

    type: Literal["tag"] = "tag"
    whole_words: bool = True
    """If false, an entity may start or end at any token, as the dose and the unit do in `20mg`."""
    stride: PositiveInt | None = None
    """The tokens between two windows' starts. By default three quarters of a window's text."""
    scheme: Literal["iob2", "iob1"] = "iob2"
    """The network's own tags, not the files'. `iob1` suits a published head that was trained so."""

    implementation = "trainer.tasks.spans.tag:Tag"
    roles = (TEXT, ENTITIES, roles.WEIGHT, roles.ID)
    metrics: ClassVar[dict[str, Better]] = dict.fromkeys(("f1", "precision", "recall"), "higher")
    outputs = ("entities",)
    padded: ClassVar = dict.fromkeys(FIELDS.values(), "entity_count")
    listed: ClassVar = {"entities": FIELDS}
    # F1 stays at 0 for the first epochs of a small file, which patience would take for the end.
    defaults: ClassVar = {"train": {"epochs": "auto", "batch_size": 16, "patience": 0}}
    least_steps = 300
    strand_rows = 8
    pools = False

    @property
    def chosen_roles(self) -> list[Role]:
        entities = replace(ENTITIES, whole_words=self.whole_words)
        return [entities if role is ENTITIES else role for role in self.roles]
