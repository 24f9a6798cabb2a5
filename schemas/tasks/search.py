"""The options of `rerank` and `retrieve`."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from schemas import roles
from schemas.errors import Problem, unknown
from schemas.sections.base import Section
from schemas.sections.data import Data
from schemas.sections.model import DEFAULT_ENCODER, Model, Source
from schemas.tasks.base import Better, ClassWeights, TaskOptions, register
from schemas.tasks.search_index import IndexOptions

MAX_WINDOWS = 256
MAX_DEPTH = 10_000
METRIC = re.compile(r"(ndcg|recall|precision|map|mrr)@([1-9]\d{0,3})|(ndcg|map|mrr)")

Ranker = Literal["file", "judged", "bm25", "encoder", "auto"]
"""What ranks a query's candidates. `auto` is `judged` for flat rows with label 0, or `bm25`."""


class Negatives(Section):
    """Documents added to a training query as not relevant. A judged relevant one never is."""

    source: Literal["random", "candidates", "bm25", "encoder"] = "bm25"
    """Where the negatives come from."""
    count: int = Field(default=1, ge=0, le=1000)
    """The number of negatives for each relevant document."""
    ranks: tuple[PositiveInt, PositiveInt] = (1, 30)
    """The first and last rank to draw from."""
    margin: float | None = None
    """A negative must score at least this much below the query's lowest relevant document."""

    @model_validator(mode="before")
    @classmethod
    def _source_alone(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _ranks_rise(self) -> "Negatives":
        if not self.ranks[0] <= self.ranks[1] <= MAX_DEPTH:
            raise ValueError(f"`ranks` is [first, last], such as [5, 50], up to {MAX_DEPTH:,}.")
        if self.source == "random" and self.margin is not None:
            raise ValueError("random negatives have no scores, so `margin` cannot apply to them.")
        return self


def ignores_order(metric: str, depth: int) -> str | None:
    kind, _, cutoff = metric.partition("@")
    if kind in ("recall", "precision") and cutoff.isdecimal() and int(cutoff) >= depth:
        return f"is the same for every order of the top {depth}. Choose a lower cutoff."
    return None


class RankingOptions(TaskOptions):
    """The options of a task that is measured by ranking metrics."""

    @classmethod
    def direction(cls, metric: str) -> Better | None:
        return "higher" if METRIC.fullmatch(metric) else None


class SearchOptions(RankingOptions):
    loss: str
    max_windows: int = Field(default=4, ge=1, le=MAX_WINDOWS)
    """How many windows of a document are read. An index holds all of them, whatever this is."""
    stride: PositiveInt | None = None
    """The tokens between two windows' starts. By default three quarters of a window's text."""
    query_length: PositiveInt | None = None
    """The most tokens of a query that are read. By default half a window, or for `retrieve` all."""
    query_prefix: str | None = None
    """A text to put before each query, such as `"query: "`. By default the model's saved prompt."""
    document_prefix: str | None = None
    """A text to put before each window of a document. By default the model's saved prompt."""
    negatives: Negatives | None = None
    """The negatives to add.

    By default a query without judged ones gets some if the loss needs them.
    """
    miner: Source | None = None
    """The embedding model that the value `encoder` means, for negatives or as a first stage."""
    list_size: int = Field(default=8, ge=2, le=1024)
    """The most documents in one training example. A query with more gives several examples."""
    relevant_from: PositiveFloat = 1
    """The lowest label that counts as relevant."""

    source = "search"
    roles = roles.PAIRS
    outputs = ("score", "passage", "start", "end")
    metrics: ClassVar[dict[str, Better]] = dict.fromkeys(
        ["ndcg@10", "map", "mrr", "recall@10", "recall@100"], "higher"
    )
    padded: ClassVar = dict.fromkeys(["window_scores", "window_starts", "window_ends"], "windows")

    @classmethod
    def role_names(cls) -> list[str]:
        return [*super().role_names(), roles.TITLE.name, roles.NEGATIVE.name]

    @property
    def other_encoders(self) -> dict[str, str]:
        return {"miner": self.miner} if self.miner else {}

    @property
    def compares_documents(self) -> bool:
        """Whether an example without a relevant document teaches nothing."""
        return self.loss in ("pairwise", "listwise", "in_batch")

    @property
    def default_negatives(self) -> Negatives:
        """The negatives for a query without judged ones, when the spec sets no `negatives`."""
        raise NotImplementedError

    def rankers(self, data: Data) -> dict[str, Ranker]:
        """Returns what ranks each split's candidates. A split that needs none is left out."""
        raise NotImplementedError

    def mining_encoder(self, model: Model) -> Any:
        return self.miner or model.encoder

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        if "title" in data.columns and not data.corpus:
            message = "only data.corpus has titles. In flat rows, make it part of the document."
            return [Problem(message, key=("data", "columns", "title"))]
        if "negative" in data.columns and data.corpus:
            message = "only flat rows have it. With data.corpus, give a judgment the label 0."
            return [Problem(message, key=("data", "columns", "negative"))]
        return []

    def _rankers(self, first_stage: Ranker) -> dict[str, Ranker]:
        negatives = self.negatives or self.default_negatives
        if negatives.source == "random" or not negatives.count:
            return {"validation": first_stage}
        source = first_stage if negatives.source == "candidates" else negatives.source
        return {"train": source, "validation": first_stage}


@register
class RerankOptions(SearchOptions):
    """Scores a query and a document by reading them together, window by window."""

    type: Literal["rerank"] = "rerank"
    loss: Literal["listwise", "pairwise", "pointwise"] = "listwise"
    """A softmax over a query's list, a logistic loss on pairs, or a sigmoid on each document."""
    combine: Literal["max", "mean", "first", "attention"] = "max"
    """How the windows' scores are combined into the document's score."""
    classes: int | None = Field(default=None, ge=2, le=100)
    """For `pointwise`: labels are the classes 0, 1, 2 ..., and the score is the expected class."""
    class_weights: ClassWeights = None
    """For `pointwise`: each class's weight, or `balanced`, which evens out each example."""
    first_stage: Literal["auto", "judged", "bm25", "encoder"] = "auto"
    """What finds the documents to rerank when there is no `data.candidates`."""

    implementation = "trainer.tasks.search.rerank:Rerank"
    scoring = "components.evaluation.scorer.queries:CandidateScoring"
    defaults: ClassVar = {
        "model": {"encoder": "cross-encoder/ms-marco-MiniLM-L6-v2", "max_length": 256},
        "train": {"batch_size": 4, "epochs": 1},
    }
    rate_factor = 0.1
    depth = 100

    @property
    def default_negatives(self) -> Negatives:
        return Negatives(source="candidates", count=3)

    def rankers(self, data: Data) -> dict[str, Ranker]:
        first_stage = "file" if data.candidates else self.first_stage
        return {**self._rankers(first_stage), "eval": first_stage}

    def mining_encoder(self, model: Model) -> Any:
        # A cross-encoder makes no vectors.
        return self.miner or DEFAULT_ENCODER

    def why_not(self, metric: str, depth: int) -> str | None:
        return ignores_order(metric, depth)

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        problems = super().misfits(data, model)
        if data.synthetic:
            message = "is required: a reranker learns from judgments. `retrieve` needs none."
            problems.append(Problem(message, key=("data", "train")))
        if self.query_length and self.query_length >= (room := model.max_length - 3):
            message = (
                f"leaves no room for the document in {model.max_length} tokens. Set it below "
                f"{room}, or raise model.max_length."
            )
            problems.append(Problem(message, key=("task", "query_length")))
        for name in ("classes", "class_weights"):
            if getattr(self, name) and self.loss != "pointwise":
                message = f"is not used by the {self.loss} loss. Set task.loss: pointwise."
                problems.append(Problem(message, key=("task", name)))
        classes = [str(number) for number in range(self.classes or 2)]
        for label in self.class_weights if isinstance(self.class_weights, dict) else ():
            if label not in classes:
                key = ("task", "class_weights", label)
                problems.append(Problem(unknown("class", label, classes), key=key))
        if data.candidates and self.first_stage != "auto":
            message = "data.candidates already says what to rerank. Remove one of the two."
            problems.append(Problem(message, key=("task", "first_stage")))
        return problems


@register
class RetrieveOptions(IndexOptions, SearchOptions):
    """Embeds queries and documents as vectors whose dot product is their score."""

    type: Literal["retrieve"] = "retrieve"
    loss: Literal["in_batch", "hinge", "hinge_max", "hinge_all", "sigmoid_all", "pairwise"] = (
        "in_batch"
    )
    """`in_batch` is a softmax over the batch's documents. The others read one query's list."""
    towers: Literal["shared", "separate"] | None = None
    """Whether queries have their own encoder. By default only if the checkpoint has one."""
    similarity: Literal["cosine", "dot"] | None = None
    """By default an embedding model's own, or else cosine for `in_batch` and dot for the rest."""
    saved_length: bool | None = None
    """Whether a window is no longer than the length that the embedding model was saved with.

    By default it is, unless the spec sets `model.max_length`.
    """
    scale: PositiveFloat | None = None
    """What scores are multiplied by in the loss. By default 20 for cosine, and 1 for dot."""

    implementation = "trainer.tasks.search.retrieve:Retrieve"
    defaults: ClassVar = {"model": {"max_length": 256}, "train": {"batch_size": 16}}
    rate_factor = 0.25
    depth = 1000
    export_only = tuple(IndexOptions.model_fields)

    @property
    def scoring(self) -> str:  # type: ignore[override]
        if self.index:
            return "components.evaluation.scorer.index:IndexScoring"
        return "components.evaluation.scorer.queries:CorpusScoring"

    @property
    def other_encoders(self) -> dict[str, str]:
        return super().other_encoders | ({"reranker": self.reranker} if self.reranker else {})

    @classmethod
    def defaults_for(cls, data: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        if data.get("train") or not data.get("corpus"):
            return cls.defaults
        # Further passes over synthetic queries teach their quirks, not the corpus's language.
        return cls.defaults | {"task": {"index": True}, "train": {"batch_size": 32, "epochs": 1}}

    @classmethod
    def implied(cls, model: Mapping[str, Any]) -> dict[str, Any]:
        return {"saved_length": model.get("max_length") is None}

    @property
    def default_negatives(self) -> Negatives:
        return Negatives(source="random", count=int(self.loss != "in_batch"))

    def rankers(self, data: Data) -> dict[str, Ranker]:
        rankers = self._rankers("file" if data.candidates else "bm25")
        # Synthetic validation queries are for the Indexer, which searches the whole corpus.
        return {s: own for s, own in rankers.items() if s == "train" or s not in data.synthetic}

    def misfits(self, data: Data, model: Model) -> list[Problem]:
        problems = [*super().misfits(data, model), *self.index_misfits(data)]
        if self.index and self.type != "retrieve":
            message = "is for Weft's own `retrieve` task. Remove it."
            problems.append(Problem(message, key=("task", "index")))
        if self.negatives and self.negatives.source == "candidates" and not data.candidates:
            message = "is `candidates`, but there is no data.candidates. Add it, or write `bm25`."
            problems.append(Problem(message, key=("task", "negatives", "source")))
        return problems
