"""The EncoderImport component."""

import hashlib

from tfx import types
from tfx.types import standard_artifacts

from components import step
from components.digests import digest_files
from schemas.steps import EncoderImportConfig
from trainer.bert import pretrained


class Driver(step.Driver):
    def fingerprint(self, config: EncoderImportConfig) -> str:
        encoder = pretrained.find(config.encoder)
        described = encoder.config.model_dump_json() + encoder.vocabulary.model_dump_json()
        return hashlib.sha256(described.encode()).hexdigest() + digest_files(encoder.weight_files)


class Executor(step.Executor):
    def run(self, config: EncoderImportConfig, encoder: types.Artifact) -> None:
        pretrained.find(config.encoder).save(encoder.uri)


class EncoderImport(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={},
    outputs={"encoder": standard_artifacts.Model},
):
    """Copies the encoder into the pipeline's storage, so later steps need no hub and no folder."""
