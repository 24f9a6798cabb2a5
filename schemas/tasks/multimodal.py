"""The options of `multimodal`."""

import pathlib
import re
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, ValidationInfo, model_validator

from schemas import roles
from schemas.errors import Problem
from schemas.roles import Role
from schemas.sections.base import Section, resolve
from schemas.sections.data import Data
from schemas.sections.model import Model
from schemas.tasks.base import Better, register
from schemas.tasks.search import RankingOptions, ignores_order

FEATURES = Role("features", "array", required=False, served=True, per="boxes")
MATCH = Role("label", "binary", required=False)


def _read_names(given: Any, info: ValidationInfo) -> Any:
    """Reads a file's names into the spec, so that clusters and the export need no file."""
    if isinstance(given, list):
        return dict(enumerate(given))
    if not isinstance(given, str):
        return given
    path = resolve(given, info)
    try:
        lines = pathlib.Path(path).read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read as a UTF-8 file ({error}).") from None
    names: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        found = re.fullmatch(r'\s*"?(\d+)"?[\s,;]+"?(\S.*?)"?[\s,;]*', line)
        if found and int(found[1]) not in names:
            names[int(found[1])] = found[2]
        elif names and line.strip(" \t,;"):
            raise ValueError(f"{path}:{number}: write a new class's number, and then its name.")
    if not names:
        raise ValueError(f"{path} has no line with a class's number and then its name.")
    return names


class ProductNegatives(Section):
    """Products of other rows, which are added to a training query as non-matches."""

    source: Literal["random", "overlap"] = "random"
    """`overlap` prefers the products of queries that share words with this one."""
    count: int = Field(default=3, ge=0, le=100)
    """The number of negatives for each match."""

    @model_validator(mode="before")
    @classmethod
    def _source_alone(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given


@register
class MultimodalOptions(RankingOptions):
    """Scores a query and a product's picture, given as the regions that a detector found."""

    type: Literal["multimodal"] = "multimodal"
    feature_size: int = Field(default=2048, ge=1, le=65536)
    """The length of one region's vector in `features`, if the data have that column."""
    class_names: Annotated[
        dict[NonNegativeInt, str],
        BeforeValidator(_read_names, json_schema_input_type=str | list[str] | dict[str, str]),
    ] = Field(default={})
    """The name of each class's number: a mapping, a list, or a file with both on each line."""
    negatives: ProductNegatives = ProductNegatives()
    """Products that a training query does not match."""

    implementation = "trainer.tasks.multimodal.task:Multimodal"
    scoring = "components.evaluation.scorer.groups:GroupScoring"
    roles = (
        replace(roles.QUERY, groups=True),
        Role("boxes", "array", served=True, shape=(4,)),
        Role("image_h", "number", served=True, aliases=("height",)),
        Role("image_w", "number", served=True, aliases=("width",)),
        Role("class_labels", "texts", served=True, aliases=("classes",), per="boxes"),
        FEATURES,
        Role("num_boxes", "number", required=False, per="boxes"),
        MATCH,
        roles.WEIGHT,
        Role("query_id", "id", required=False),
        Role("product_id", "id", required=False),
        roles.ID,
    )
    outputs = ("score",)
    metrics: ClassVar[dict[str, Better]] = dict.fromkeys(["ndcg@5", "mrr", "recall@5"], "higher")
    defaults: ClassVar = {
        "model": {"encoder": "cross-encoder/ms-marco-MiniLM-L6-v2"},
        "train": {"batch_size": 8},
    }
    rate_factor = 0.25
    depth = 30

    @property
    def chosen_roles(self) -> list[Role]:
        sized = replace(FEATURES, shape=(self.feature_size,))
        return [sized if role == FEATURES else role for role in self.roles]

    def why_not(self, metric: str, depth: int) -> str | None:
        return ignores_order(metric, depth)

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        message = "ranks a row among its negatives. Set it to 0, or raise task.negatives.count."
        is_idle = not self.negatives.count and data.validation != 0
        return (
            super().misfits(data, model) + [Problem(message, key=("data", "validation"))] * is_idle
        )
