"""The EncoderImport component."""

import hashlib
import json

from tfx import types
from tfx.types import standard_artifacts

from components import step
from schemas.steps import EncoderImportConfig
from trainer.bert import pretrained, weights
from trainer.digests import digest_files


def _find(config: EncoderImportConfig) -> pretrained.Pretrained:
    return pretrained.find(config.encoder, subset=config.vocabulary_subset, layers=config.layers)


class Driver(step.Driver):
    def fingerprint(self, config: EncoderImportConfig) -> str:
        encoder = _find(config)
        # The same pieces are other rows of the weights once the full vocabulary is reordered.
        files = encoder.weight_files
        rows = files.rows if isinstance(files, weights.SubsetFiles) else None
        described = json.dumps([encoder.described(), rows])
        return hashlib.sha256(described.encode()).hexdigest() + digest_files(files)


class Executor(step.Executor):
    def run(self, config: EncoderImportConfig, encoder: types.Artifact) -> None:
        _find(config).save(encoder.uri)


class EncoderImport(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={},
    outputs={"encoder": standard_artifacts.Model},
):
    """Copies the encoder into the pipeline's storage, so later steps need no hub and no folder."""
