"""The EncoderImport component."""

from tfx import types
from tfx.types import standard_artifacts

from components.base import stamps, step
from components.data import fingerprints
from schemas.steps.data import EncoderImportConfig
from trainer.encoders import pretrained


class Driver(step.Driver):
    fingerprint = staticmethod(fingerprints.of_encoder)


class Executor(step.Executor):
    def run(self, config: EncoderImportConfig, encoder: types.Artifact) -> None:
        found = fingerprints.find_encoder(config)
        before = stamps.take(found.weight_files)
        found.save(encoder.uri)
        # The driver read the encoder too, a moment earlier. Both must have seen the same one.
        is_same = not self.keyed_on or fingerprints.of_pretrained(found) == self.keyed_on
        changed = stamps.changed(before, stamps.take(found.weight_files))
        if changed or not is_same:
            what = changed[0] if changed else "the encoder"
            raise stamps.changed_error(what, "EncoderImport", pretrained.KEY)


class EncoderImport(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={},
    outputs={"encoder": standard_artifacts.Model},
):
    """Copies the encoder into the pipeline's storage, so that later steps need only that."""
