"""The VectorImport component."""

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.data import fingerprints
from components.readers.vectors import read_vectors
from schemas.steps.data import VectorImportConfig
from trainer.encoders.word_vectors import WordVectors


class Driver(step.Driver):
    fingerprint = staticmethod(fingerprints.of_vectors)


class Executor(step.Executor):
    def run(self, config: VectorImportConfig, encoder: types.Artifact) -> None:
        WordVectors.store(encoder.uri, read_vectors(config.file))


class VectorImport(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={},
    outputs={"encoder": standard_artifacts.Model},
):
    """Copies word vectors into the pipeline's storage, where later steps read them as `encoder`."""
