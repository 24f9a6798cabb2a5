"""The EncoderImport component."""

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.data import fingerprints
from schemas.steps.data import EncoderImportConfig


class Driver(step.Driver):
    fingerprint = staticmethod(fingerprints.of_encoder)


class Executor(step.Executor):
    def run(self, config: EncoderImportConfig, encoder: types.Artifact) -> None:
        fingerprints.find_encoder(config).save(encoder.uri)


class EncoderImport(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={},
    outputs={"encoder": standard_artifacts.Model},
):
    """Copies the encoder into the pipeline's storage, so later steps need no hub and no folder."""
