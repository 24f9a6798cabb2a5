"""The configurations of the steps that build a search index."""

from pydantic import BaseModel

from schemas.sections.model import Model
from schemas.tasks import RetrieveOptions


class PassageGenConfig(BaseModel):
    task: RetrieveOptions
    """Only the options that decide the windows and their terms."""
    model: Model


class IndexerConfig(PassageGenConfig):
    is_trained: bool
    push_to: str
    """The version in service there lends its vectors, which saves time and changes nothing."""
    cache: str | None
    """A folder that outlives the run, for the vectors that have been computed."""
