"""What Weft's components share: a plain function as the executor, and caching by content.

TFX keys its cache on a step's parameters and on which artefacts it reads. A step that reads
anything else, such as users' files, gives a `fingerprint` of it, which is taken when the step is
about to run and becomes one more parameter.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

from pydantic import BaseModel
from tfx import types
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.dsl.components.base import base_driver as legacy_driver
from tfx.orchestration.portable import base_driver
from tfx.proto.orchestration import driver_output_pb2
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from components.base.jobs import Jobs
from components.base.runners import beam_options
from trainer.io.digests import code_digest

Artifacts = Mapping[str, list[types.Artifact]]


class Executor(base_beam_executor.BaseBeamExecutor):
    """Subclasses define `run(config, **artefacts)`; `config`'s annotation says how to parse it."""

    run: Callable[..., None]

    def Do(self, inputs: Artifacts, outputs: Artifacts, parameters: Mapping[str, Any]) -> None:
        self.run(_config(self.run, parameters), **_single({**inputs, **outputs}))

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._beam_pipeline_args or beam_options([]))


class Driver(legacy_driver.BaseDriver, base_driver.BaseDriver):
    """Subclasses define `fingerprint(config, **inputs)`.

    It also keys the step on Weft's code. When the first steps rerun, so do all that follow them.
    """

    # Components insist on the first base class, and the orchestrators call the second.
    fingerprint: Callable[..., str]

    def run(self, execution_info: Any) -> driver_output_pb2.DriverOutput:
        config = _config(self.fingerprint, execution_info.exec_properties)
        content = self.fingerprint(config, **_single(execution_info.input_dict))
        output = driver_output_pb2.DriverOutput()
        output.exec_properties["content"].string_value = content
        output.exec_properties["code"].string_value = code_digest()
        return output


class Step(base_beam_component.BaseBeamComponent):
    """A component with one parameter, `config`, and one artefact on each channel."""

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


def _single(channels: Artifacts) -> dict[str, types.Artifact]:
    return {name: artefacts[0] for name, artefacts in channels.items() if artefacts}


def _config(function: Callable[..., Any], parameters: Mapping[str, Any]) -> BaseModel:
    kind = inspect.signature(function).parameters["config"].annotation
    return kind.model_validate_json(parameters["config"])
