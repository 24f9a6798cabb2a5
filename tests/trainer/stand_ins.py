"""A task without a pipeline run: Transform's results are given by hand."""

from schemas.model import EncoderSize, Model
from schemas.tasks import ClassifyOptions
from tests import toy
from trainer.bert import pretrained
from trainer.tasks.base import Context
from trainer.tasks.classify import Classify


class GivenAnalysis:
    def __init__(self, counts, roles):
        self._counts, self.roles = counts, frozenset(roles)

    def counts(self, role):
        return self._counts


def small_encoder(folder):
    (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    size = EncoderSize(layers=2, hidden=32, heads=2, vocabulary=str(folder / "vocab.txt"))
    return pretrained.find(size)


def classify(encoder, counts=None, roles=("text", "label"), model=None, **options):
    analysis = GivenAnalysis(counts or dict.fromkeys(toy.TOPICS, 1), roles)
    return Classify(ClassifyOptions(**options), Context(model or Model(), analysis, encoder))
