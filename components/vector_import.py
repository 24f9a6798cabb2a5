"""The VectorImport component."""

from tfx import types
from tfx.types import standard_artifacts

from components import step
from components.readers.vectors import read_vectors
from schemas.steps import VectorImportConfig
from trainer.digests import digest_file
from trainer.text.vectors import WordVectors


class Driver(step.Driver):
    def fingerprint(self, config: VectorImportConfig) -> str:
        return digest_file(config.file)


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
    """Copies word vectors into the pipeline's storage, where they take an encoder's place."""
