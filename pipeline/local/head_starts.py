"""Starts the processes of later steps early, so that their imports use a core that is idle."""

import contextlib
from collections.abc import Mapping

from tfx.proto.orchestration import pipeline_pb2

from components.release import serving_check
from components.release.session_process import SessionProcess
from pipeline.local.outcome import StepRun
from schemas.artifacts.manifests import ExamplesManifest
from schemas.steps.training import TrainerConfig
from trainer.encoders.pretrained import Pretrained
from trainer.io import storage
from trainer.training import process, recipe
from trainer.training.distribution.devices import needs_fresh_process
from trainer.training.distribution.micro_batches import resolve_strands


class HeadStarts(contextlib.ExitStack):
    """Follows one run's steps. A step that has had no head start starts its process itself."""

    def __init__(
        self, nodes: Mapping[str, pipeline_pb2.PipelineNode], steps: Mapping[str, StepRun]
    ) -> None:
        """`steps` is where the run records its finished steps."""
        super().__init__()
        self._nodes, self._steps = nodes, steps
        self._training = self.enter_context(contextlib.ExitStack())
        self._session: SessionProcess | None = None

    def before(self, step: str) -> None:
        if step == "Transform" and self._trains_in_a_process():
            self._training.enter_context(process.started_early())
        if step == "Exporter" and self._checks_last():
            self._session = self.enter_context(SessionProcess())

    def after(self, step: str) -> None:
        if step == "Trainer":
            self._training.close()
        if step == "Exporter" and self._session:
            if (run := self._steps[step]).cached:
                self._session.close()
            else:
                model, probes = run.outputs["model"], run.outputs["probes"]
                self.enter_context(serving_check.started_early(model, probes, self._session))

    def _checks_last(self) -> bool:
        check = self._nodes.get("ServingCheck")
        return check is not None and "Evaluator" in check.upstream_nodes

    def _trains_in_a_process(self) -> bool:
        """Guesses from the rows what the Trainer will decide from the records."""
        if "Trainer" not in self._nodes or not {"EncoderImport", "ExampleGen"} <= {*self._steps}:
            return False
        given = self._nodes["Trainer"].parameters.parameters["custom_config"]
        config = TrainerConfig.model_validate_json(given.field_value.string_value)
        examples = self._steps["ExampleGen"].outputs["examples"]
        rows = storage.read_manifest(examples, ExamplesManifest).rows
        # The learning rate has no bearing on the number of steps.
        steps = recipe.plan_job(config, rows, 1.0).steps(rows["train"])
        width = Pretrained.load(self._steps["EncoderImport"].outputs["encoder"]).config.hidden_size
        least = config.task.strand_rows
        return needs_fresh_process(
            resolve_strands(config.hardware, config.train, width, steps, least)
        )
