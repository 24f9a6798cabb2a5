"""The options of `answer`."""

from typing import Annotated, ClassVar, Literal

from pydantic import PositiveInt

from schemas import roles
from schemas.roles import Role
from schemas.sections.base import or_auto
from schemas.tasks.base import Better, TaskOptions, register

QUESTION = Role("question", "text", served=True, aliases=("query",))
CONTEXT = Role(
    "context",
    "text",
    served=True,
    groups=True,
    aliases=("passage", "document", "paragraph", "text"),
)
ANSWERS = Role("answer", "answers", aliases=("answers", "answer_text"), of="context")
ANSWER_START = Role("answer_start", "offset", required=False, aliases=("start", "start_position"))
DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"
"""It has learned SQuAD 1.1. A head that starts at random needs many thousands of questions."""


@register
class AnswerOptions(TaskOptions):
    """The part of a context of any length that answers a question."""

    type: Literal["answer"] = "answer"
    stride: PositiveInt | None = None
    """The tokens between two windows' starts. By default three quarters of a window's context."""
    question_length: PositiveInt = 64
    """The most tokens of a question that are read. It never gets more than half a window."""
    answer_length: PositiveInt | None = None
    """The most tokens of an answer. By default 30, or more if the training answers are long."""
    threshold: Annotated[float | Literal["auto"], or_auto(float)] = "auto"
    """By how much a span's logits must exceed those of no answer. `auto` fits it in validation."""

    implementation = "trainer.tasks.spans.answer:Answer"
    roles = (QUESTION, CONTEXT, ANSWERS, ANSWER_START, roles.WEIGHT, roles.ID)
    metrics: ClassVar[dict[str, Better]] = {"f1": "higher", "exact_match": "higher"}
    outputs = ("answer", "start", "end", "score")
    export_only = ("threshold",)
    defaults: ClassVar = {
        "model": {"encoder": DEFAULT_READER, "max_length": 384},
        "train": {"epochs": 2, "batch_size": 16},
    }
    strand_rows = 4
    pools = False
