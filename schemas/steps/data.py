"""The configurations of the steps from files to records."""

from pydantic import BaseModel

from schemas.roles import Role
from schemas.sections.data import Data, FileLayout
from schemas.sections.model import EncoderChoice
from schemas.steps.task import TaskConfig
from schemas.tasks.search import Ranker


class ProfilerConfig(BaseModel):
    """Names the roles to profile."""

    roles: list[Role]
    unlabelled_domains: list[str] = []
    """The domains whose labels training does not see."""


class ExampleGenConfig(BaseModel):
    roles: list[Role]
    data: Data
    least_to_validate: int = 0
    """With fewer rows for training and validation together, all of them are training rows."""
    synthetic_queries: int = 0
    """For a corpus without training judgments: the most queries to make from it."""
    adapts: bool = True
    """Whether anything is trained on them. If not, a few training queries are enough."""


class EncoderImportConfig(BaseModel):
    encoder: EncoderChoice
    vocabulary_subset: str | None = None
    layers: int | list[int] | None = None
    labels: FileLayout = FileLayout()
    """Holds `data.relabel` and `label_case`, by which a pushed version's head is renamed."""


class VectorImportConfig(BaseModel):
    file: str


class VocabularyGenConfig(BaseModel):
    roles: list[str]
    size: int


class CandidateGenConfig(BaseModel):
    rankers: dict[str, Ranker]
    """What ranks the candidates of each split."""
    depth: int
    prefixes: dict[str, str] = {}
    """The task's own `query_prefix` and `document_prefix`, if the miner is the task's encoder."""


class TransformConfig(TaskConfig):
    code: str = ""
    """A digest of a user's own task. When it changes, Transform and all that follows run again."""


class TeacherConfig(TaskConfig):
    teacher: str


class RecordGenConfig(TaskConfig):
    seed: int = 0
