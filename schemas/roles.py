"""The roles that a table's columns can have, such as text, label or weight."""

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
    "entities",
    "answers",
    "offset",
]
"""The type of a role's values.

`texts` and `categories` are lists, stored as one string with an item on each line. A `parse` is a
text whose brackets form a binary tree. A `nominal` is a categorical feature and a `measure` is a
numeric one. Both may be missing from a row, and are then "" and NaN. `entities` and `answers`
are spans of another role's text, stored as a `schemas.spans.Annotation`. An `offset` is only read
to place an answer.
"""
COUNT = "-count"
"""The suffix of the feature that holds the number of items in an array role."""


@dataclass(frozen=True)
class Role:
    """A column that a task reads, with the rules for finding and parsing it."""

    name: str
    kind: Kind
    required: bool = True
    """An optional role is used when the spec maps it or a column has its name."""
    served: bool = False
    """Whether the exported model takes it as an input."""
    aliases: tuple[str, ...] = ()
    """Other common names for its column, the most likely first."""
    is_prose: bool = False
    """Whether a plain text file can hold it, with blank lines between the rows."""
    may_be_empty: bool = False
    """For a `category`: whether a row or a file may lack it. Such rows are not evaluated."""
    trains_only: bool = False
    """Whether only training uses it, so that the eval files may lack it."""
    groups: bool = False
    """Whether the rows that share its value stay in one split."""
    separators: str = ""
    """For `categories`: the characters that separate the names in a cell."""
    shape: tuple[int, ...] = ()
    """The shape of a `number`, or of one item of an `array`, whose rows have any number of items.
    """
    per: str | None = None
    """The array role that has as many items as this one has, or as this number says."""
    of: str | None = None
    """For `entities` and `answers`: the role of the text that they are spans of."""
    whole_words: bool = True
    """For `entities`: whether a span that cuts a word is widened to hold all of it."""
    may_be_words: bool = False
    """For a `text`: whether a cell may hold the list of its words."""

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
        return self.kind in ("category", "categories", "entities")

    @property
    def profiled(self) -> str:
        """The feature that TFX's statistics, schema and Transform see. For an array, its length."""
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
NEGATIVE = Role("negative", "texts", required=False)
"""In flat rows: documents that are not relevant. The reader makes a row of each."""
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
