"""Launches the steps of one run through TFX's launcher and records what each did."""

import contextlib
import datetime
import functools
import os
import time
from typing import Any, Protocol

from ml_metadata.proto import metadata_store_pb2
from tfx.dsl.compiler import constants
from tfx.orchestration import metadata
from tfx.orchestration.local import runner_utils
from tfx.orchestration.portable import runtime_parameter_utils
from tfx.orchestration.portable.launcher import Launcher
from tfx.proto.orchestration import pipeline_pb2
from tfx.proto.orchestration.executable_spec_pb2 import (
    BeamExecutableSpec,
    PythonClassExecutableSpec,
)
from tfx.utils import telemetry_utils

from pipeline.local import checksums, tfx_files
from pipeline.local.head_starts import HeadStarts
from pipeline.local.operators import DriverOperator, ExecutorOperator
from pipeline.local.outcome import StepRun
from pipeline.local.watched_inputs import WatchedInputs


class Watcher(Protocol):
    """Follows a run's progress."""

    def started(self, step: str) -> None: ...

    def finished(self, step: str, run: StepRun) -> None: ...


class PipelineRun(contextlib.ExitStack):
    """One run of a compiled pipeline. Enter it, then `launch` each step after its inputs' steps."""

    def __init__(
        self, pipeline: pipeline_pb2.Pipeline, options: None, watcher: Watcher | None, engine: str
    ) -> None:
        super().__init__()
        if options:
            raise ValueError("Weft runs whole pipelines. Its cache skips the unchanged steps.")
        run_id = {constants.PIPELINE_RUN_ID_PARAMETER_NAME: datetime.datetime.now().isoformat()}
        runtime_parameter_utils.substitute_runtime_parameter(pipeline, run_id)
        root = pipeline.runtime_spec.pipeline_root.field_value.string_value
        tfx_files.register(root)
        self._pipeline, self._watcher, self._engine = pipeline, watcher, engine
        self._deployment = runner_utils.extract_local_deployment_config(pipeline)
        choices = self._deployment.metadata_connection_config
        self._database = getattr(choices, choices.WhichOneof("connection_config"))
        # Other work folders may use a root that lies outside this one.
        self._shares_root = os.path.dirname(root) != os.path.dirname(
            self._database.sqlite.filename_uri
        )
        self.nodes = {own.pipeline_node.node_info.id: own.pipeline_node for own in pipeline.nodes}
        self.steps: dict[str, StepRun] = {}
        self.failure: Exception | None = None

    def __enter__(self) -> "PipelineRun":
        self._connection = self.enter_context(metadata.Metadata(self._database))
        labels = {telemetry_utils.LABEL_TFX_RUNNER: self._engine}
        self.enter_context(telemetry_utils.scoped_labels(labels))
        self._head_starts = self.enter_context(HeadStarts(self.nodes, self.steps))
        return self

    def launch(self, step: str) -> None:
        """Runs a step, or reuses its cached outputs."""
        try:
            self._launch(step)
        except Exception as error:
            self.failure = self.failure or error
            raise

    def _launch(self, step: str) -> None:
        if self._watcher:
            self._watcher.started(step)
        started, watched = time.perf_counter(), WatchedInputs(step)
        self._head_starts.before(step)
        execution = self._launcher(step, watched).launch()
        run = self._recorded(execution.execution_id, time.perf_counter() - started)
        for folder in run.outputs.values() if watched.is_reusable else ():
            checksums.record_use(folder, is_new=not run.cached)
        self.steps[step] = run
        self._head_starts.after(step)
        if self._watcher:
            self._watcher.finished(step, run)

    def _launcher(self, step: str, watched: WatchedInputs) -> Launcher:
        executor = runner_utils.extract_executor_spec(self._deployment, step)
        driver = runner_utils.extract_custom_driver_spec(self._deployment, step)
        driving = functools.partial(
            DriverOperator, executor_spec=executor, connection=self._connection, watched=watched
        )
        executing = functools.partial(
            ExecutorOperator, watched=watched, shares_root=self._shares_root
        )
        return Launcher(
            pipeline_node=self.nodes[step],
            mlmd_connection=metadata.Metadata(self._database),
            pipeline_info=self._pipeline.pipeline_info,
            pipeline_runtime_spec=self._pipeline.runtime_spec,
            executor_spec=executor,
            # The driver operator has work to do even for a step without a driver.
            custom_driver_spec=driver or PythonClassExecutableSpec(),
            custom_driver_operators={PythonClassExecutableSpec: driving},
            custom_executor_operators=dict.fromkeys(
                [BeamExecutableSpec, PythonClassExecutableSpec], executing
            ),
        )

    def _recorded(self, execution_id: int, seconds: float) -> StepRun:
        store: Any = self._connection.store
        [execution] = store.get_executions_by_id([execution_id])
        outputs = {
            event.path.steps[0].key: store.get_artifacts_by_id([event.artifact_id])[0].uri
            for event in store.get_events_by_execution_ids([execution_id])
            if event.type == metadata_store_pb2.Event.OUTPUT
        }
        cached = execution.last_known_state == metadata_store_pb2.Execution.CACHED
        config, content = (
            execution.custom_properties[k].string_value for k in ("config", "content")
        )
        return StepRun(seconds, cached, outputs, config, content)
