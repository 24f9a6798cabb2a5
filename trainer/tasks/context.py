"""What a task is given besides its options."""

from collections.abc import Sequence
from dataclasses import dataclass

from schemas.sections.model import Model
from schemas.sections.train import Teaching
from schemas.tasks import TaskOptions
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.word_vectors import WordVectors
from trainer.io.analysis import Analysis


@dataclass(frozen=True)
class Context:
    """The spec's `model` section, Transform's results, and the weights to start from."""

    model: Model
    analysis: Analysis
    start: Pretrained | WordVectors
    extra_metrics: Sequence[str] = ()
    teaching: Teaching | None = None
    fits_head: bool = False

    @property
    def encoder(self) -> Pretrained:
        """The encoder to start from, for a task that has one."""
        assert isinstance(self.start, Pretrained)
        return self.start

    @property
    def vectors(self) -> WordVectors:
        """The word vectors of a task without an encoder, empty unless its options name a file."""
        assert isinstance(self.start, WordVectors)
        return self.start


def load_start(options: TaskOptions, folder: str | None) -> Pretrained | WordVectors:
    """Loads the encoder or the word vectors that an import step stored in `folder`."""
    return Pretrained.load(folder) if folder and options.has_encoder else WordVectors(folder)
