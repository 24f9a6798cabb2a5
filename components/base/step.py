"""The base classes of Weft's components: a plain function as the executor, and caching by content.

TFX keys its cache on a step's parameters and input artifacts. A step that reads anything else, such
as the user's files, has a `Driver`. The driver computes a fingerprint of that content just before
the step would run, and adds it as one more parameter.
"""

import copy
import inspect
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar

from pydantic import BaseModel
from tfx import types
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.dsl.components.base import base_driver as legacy_driver
from tfx.orchestration.portable import base_driver
from tfx.proto.orchestration import driver_output_pb2
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import dependency_utils, telemetry_utils

from components.base.jobs import Jobs
from components.base.runners import beam_options
from schemas.artifacts.tuning import Tuning
from trainer.io import storage

Artifacts = Mapping[str, list[types.Artifact]]
TUNING = "tuning"
"""The Tuner's output. A step that has it as an input runs with the winner's settings."""


class Executor(base_beam_executor.BaseBeamExecutor):
    """Runs a step. A subclass defines `run(config, **artifacts)`.

    The annotation of `config` is the pydantic model that the step's parameter is parsed into.
    """

    run: Callable[..., None]
    keyed_on: str | None = None
    """The fingerprint in this execution's cache key. On a cluster, which has no cache, None."""

    def __init__(self, context: Any = None) -> None:
        self._job_options = beam_options([])
        # Given Beam flags, TFX's constructor would also parse `sys.argv` as its own flags.
        if context and context.beam_pipeline_args:
            self._job_options = with_tfx_flags(context.beam_pipeline_args)
            context = copy.copy(context)
            context.beam_pipeline_args = None
        super().__init__(context)

    def Do(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        self.keyed_on = parameters.get("content")
        artifacts = _single({**inputs, **outputs})
        if inputs.get(TUNING):
            tuning = storage.read_manifest(artifacts[TUNING].uri, Tuning)
            config = tuning.applied(executor_name(type(self)), json.loads(parameters["config"]))
            parameters = {"config": json.dumps(config)}
            if TUNING not in inspect.signature(self.run).parameters:
                del artifacts[TUNING]
        self.run(parse_config(self.run, parameters), **artifacts)

    @property
    def jobs(self) -> Jobs:
        """Starts Beam jobs with the step's options."""
        return Jobs(self._job_options)


class Driver(legacy_driver.BaseDriver, base_driver.BaseDriver):
    """Adds outside content to a step's cache key.

    A subclass defines `fingerprint(config, **inputs)`, which returns a digest of that content.
    """

    # Components require the first base class, and the orchestrators call the second.
    fingerprint: Callable[..., str]

    def run(self, execution_info: Any) -> driver_output_pb2.DriverOutput:
        config = parse_config(self.fingerprint, execution_info.exec_properties)
        content = self.fingerprint(config, **_single(execution_info.input_dict))
        output = driver_output_pb2.DriverOutput()
        output.exec_properties["content"].string_value = content
        return output


class Step(base_beam_component.BaseBeamComponent):
    """A component with one parameter, `config`, and one artifact on each channel."""

    SPEC_CLASS: ClassVar[Any]
    EXECUTOR_SPEC: ClassVar[Any]

    def __init_subclass__(
        cls,
        *,
        executor: type[Executor],
        inputs: Mapping[str, type[types.Artifact]],
        outputs: Mapping[str, type[types.Artifact]],
        optional: Collection[str] = (),
        driver: type[Driver] | None = None,
    ) -> None:
        if TUNING not in outputs:
            inputs = {**inputs, TUNING: standard_artifacts.HyperParameters}
            optional = [*optional, TUNING]
        declared = {
            "PARAMETERS": {"config": ExecutionParameter(type=str)},
            "INPUTS": {
                name: ChannelParameter(type=kind, optional=name in optional)
                for name, kind in inputs.items()
            },
            "OUTPUTS": {name: ChannelParameter(type=kind) for name, kind in outputs.items()},
        }
        cls.SPEC_CLASS = type(f"{cls.__name__}Spec", (types.ComponentSpec,), declared)
        cls.EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(executor)
        if driver:
            cls.DRIVER_CLASS = driver

    def __init__(self, config: BaseModel, **inputs: types.BaseChannel) -> None:
        outputs = {
            name: types.Channel(type=channel.type)
            for name, channel in self.SPEC_CLASS.OUTPUTS.items()
        }
        super().__init__(self.SPEC_CLASS(config=config.model_dump_json(), **inputs, **outputs))


def executor_name(executor: type) -> str:
    """Returns the name under which the Tuner records a step's changes."""
    return f"{executor.__module__}.{executor.__qualname__}"


def with_tfx_flags(options: Sequence[str]) -> list[str]:
    """Adds the Beam flags that TFX gives its jobs: its package for remote workers, and labels."""
    completed = dependency_utils.make_beam_dependency_flags(list(options))
    return completed + telemetry_utils.make_beam_labels_args()


def parse_config(function: Callable[..., Any], parameters: Mapping[str, Any]) -> BaseModel:
    """Parses a step's `config` parameter into the type that `function` declares for it."""
    kind = inspect.signature(function).parameters["config"].annotation
    return kind.model_validate_json(parameters["config"])


def _single(channels: Artifacts) -> dict[str, types.Artifact]:
    return {name: artifacts[0] for name, artifacts in channels.items() if artifacts}
