"""How a checkpoint's encoder was used in training: its pooling, prefixes, similarity and length."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, PositiveInt, SerializerFunctionWrapHandler, model_serializer

from schemas.errors import Key, Problem, quote
from schemas.sections.model import DEFAULT_ENCODER, Pooling
from trainer.encoders.sentence_modules import FILES as SENTENCE_TRANSFORMERS_FILES
from trainer.encoders.sentence_modules import Projection, SentenceModules
from trainer.io import storage

__all__ = ["SENTENCE_TRANSFORMERS_FILES", "USAGE_FILE", "Usage", "read_usage"]

USAGE_FILE = "weft_usage.json"
"""Lies beside converted weights. A key in config.json would go stale if they were trained on."""
TokenHead = Literal["tag", "answer"]
TOKEN_CLASSES: dict[TokenHead, str] = {
    "tag": "ForTokenClassification",
    "answer": "ForQuestionAnswering",
}
"""How the classes of `transformers` with each head on the tokens end."""
_ALWAYS_STORED = ("pooling", "similarity", "max_length")


class Usage(BaseModel):
    pooling: str | None = None
    """One of Weft's poolings, or a description of one that Weft lacks."""
    similarity: Literal["cosine", "dot", "euclidean", "manhattan"] | None = None
    """Set for an embedding model only."""
    max_length: int | None = None
    head_scale: float | None = None
    """Set for a regression head that is not centred, whose output is this times the label."""
    temperature: float | None = None
    """Set for a calibrated classifier, whose probabilities come from its logits divided by this."""
    projections: list[Projection] = []
    """The dense layers between the pooling and the vector."""
    dimensions: PositiveInt | None = None
    """If set, only this many of a vector's first elements are kept."""
    query_prefix: str = ""
    document_prefix: str = ""
    pools_prefix: bool = True
    """Whether the pooling reads a prefix's tokens too."""
    token_head: TokenHead | None = None
    """Set if the head reads each token, to the task that it is for."""

    @model_serializer(mode="wrap")
    def _without_defaults(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Keeps the stored description of a model without later settings as it has always been."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in serialise(self).items()
            if name in _ALWAYS_STORED or value != fields[name].default
        }

    def with_classes(self, architectures: Sequence[str]) -> "Usage":
        """Returns the usage of a model whose config.json names these classes."""
        heads = (
            h for h, end in TOKEN_CLASSES.items() if any(n.endswith(end) for n in architectures)
        )
        return self.model_copy(update={"token_head": next(heads, None)})

    def with_pooling(self, pooling: str) -> "Usage":
        """Returns the usage under `pooling`. What followed another pooling is left out."""
        if pooling == self.pooling:
            return self
        return self.model_copy(update={"pooling": pooling, "projections": [], "dimensions": None})

    def pooling_misfits(self, key: Key) -> list[Problem]:
        """Returns a problem if Weft cannot make the model's vectors."""
        if (self.pooling or "mean") in get_args(Pooling):
            return []
        message = (
            f"the checkpoint's vectors come from {quote(self.pooling)}, which Weft lacks. Choose "
            f"another, such as {DEFAULT_ENCODER}, or train this one with model.pooling set to mean "
            "or cls."
        )
        return [Problem(message, key=key)]

    def similarity_misfits(self, key: Key) -> list[Problem]:
        """Returns a problem if the model's scores are no dot product."""
        if self.similarity in (None, "cosine", "dot"):
            return []
        message = (
            f"the checkpoint compares vectors by {self.similarity} distance, and Weft's scores are "
            f"dot products. Choose another, such as {DEFAULT_ENCODER}, or train this one with "
            "task.similarity set to cosine or dot."
        )
        return [Problem(message, key=key)]

    def vector_size(self, hidden: int) -> int:
        size = self.projections[-1].outputs if self.projections else hidden
        return min(size, self.dimensions or size)


def read_usage(folder: str, read_json: Callable[[str], Any]) -> Usage:
    """Reads what Weft or sentence-transformers saves beside a model, if anything."""
    saved = Usage.model_validate(SentenceModules(folder, read_json).usage())
    if not storage.exists(path := os.path.join(folder, USAGE_FILE)):
        return saved
    recorded = Usage.model_validate(read_json(path))
    if not (recorded.similarity and saved.similarity):
        return recorded
    # A converted embedding model has both. Its user may have edited the library's files since.
    if recorded.pooling == "pooler":
        saved = saved.with_pooling("pooler").model_copy(update={"dimensions": saved.dimensions})
    return saved.model_copy(update={"max_length": recorded.max_length and saved.max_length})
