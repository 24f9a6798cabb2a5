"""The parts that a table's columns can play."""

from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal[
    "text",
    "texts",
    "parse",
    "category",
    "categories",
    "nominal",
    "binary",
    "weight",
    "grade",
    "number",
    "measure",
    "array",
    "id",
]
"""`texts` and `categories` are lists, which travel as one string with an item on each line.

A `parse` is a text whose brackets make a binary tree. A `nominal` is a category and a `measure` a
number that describe a row, so a row may lack them: they are then "" and NaN.
"""
COUNT = "-count"
"""Ends the name of the feature that stands beside an array's, with its number of items."""


@dataclass(frozen=True)
class Role:
    name: str
    kind: Kind
    required: bool = True
    """An optional role is used when the spec maps it or a column has its name."""
    served: bool = False
    """Whether the exported model takes it as an input."""
    aliases: tuple[str, ...] = ()
    """Other usual names of its column, the likeliest first."""
    is_prose: bool = False
    """Whether a plain text file can hold it, with blank lines between the rows."""
    may_be_empty: bool = False
    """For a `category`: whether a row, or a file, may lack it. Such rows are not judged."""
    trains_only: bool = False
    """Whether the eval files may lack it."""
    groups: bool = False
    """Whether the rows that share its value stay in one split."""
    separators: str = ""
    """For `categories`: each character that parts the names in a cell."""
    shape: tuple[int, ...] = ()
    """For an `array`, that of one item. A row has any number of items. For a `number`, its own."""
    per: str | None = None
    """The array whose items it matches one for one, or, as a number, counts."""

    @property
    def is_number(self) -> bool:
        return self.kind in ("binary", "weight", "grade", "number", "measure")

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "texts", "parse")

    @property
    def may_be_missing(self) -> bool:
        return self.may_be_empty or self.kind in ("nominal", "measure")

    @property
    def is_category(self) -> bool:
        return self.kind in ("category", "categories")

    @property
    def profiled(self) -> str:
        """The feature that TFX's statistics, schema and Transform see: of an array, its length."""
        return self.name + COUNT if self.kind == "array" else self.name


TEXT = Role("text", "text", served=True)
TEXT_PAIR = Role("text_pair", "text", required=False, served=True)
LABEL = Role("label", "category")
WEIGHT = Role("weight", "weight", required=False)
ID = Role("id", "id", required=False)
TEXT2 = Role("text2", "text", served=True)
TEXT2_PAIR = Role("text2_pair", "text", required=False, served=True)
PROSE = replace(TEXT, aliases=("document", "contents", "content", "body"), is_prose=True)

QUERY = Role("query", "text", served=True, aliases=("question",))
DOCUMENT = Role("document", "text", served=True, aliases=("passage", "doc"))
TITLE = Role("title", "text", required=False)
GRADE = Role("label", "grade", required=False, aliases=("relevance", "relevant", "rel", "score"))
QUERY_ID = Role("query_id", "id", aliases=("qid",))
DOCUMENT_ID = Role("document_id", "id", aliases=("corpus_id", "doc_id", "docid", "docno", "pid"))


def _also(role: Role, *names: str) -> Role:
    return replace(role, aliases=(*role.aliases, *names))


# The tables of the search tasks.
PAIRS = (
    QUERY,
    DOCUMENT,
    GRADE,
    WEIGHT,
    replace(QUERY_ID, required=False),
    replace(DOCUMENT_ID, required=False),
)
CORPUS = (_also(DOCUMENT_ID, "id"), _also(DOCUMENT, "text", "contents", "body"), TITLE)
QUERIES = (_also(QUERY_ID, "id"), _also(QUERY, "text"))
JUDGMENTS = (QUERY_ID, DOCUMENT_ID, GRADE, WEIGHT)
CANDIDATES = (QUERY_ID, DOCUMENT_ID, Role("score", "number"))
