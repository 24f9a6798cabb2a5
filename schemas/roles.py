"""The parts that a table's columns can play."""

from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["text", "category", "weight", "grade", "number", "id"]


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

    @property
    def is_number(self) -> bool:
        return self.kind in ("weight", "grade", "number")


TEXT = Role("text", "text", served=True)
TEXT_PAIR = Role("text_pair", "text", required=False, served=True)
LABEL = Role("label", "category")
WEIGHT = Role("weight", "weight", required=False)
ID = Role("id", "id", required=False)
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
