"""Runs a pipeline on one of TFX's local orchestrators, and follows its steps."""

import itertools
import logging
import sys
import time
from collections.abc import Mapping
from typing import Any, Protocol
from unittest import mock

import absl.logging
from apache_beam.options.pipeline_options import StandardOptions
from ml_metadata.proto import metadata_store_pb2
from tfx.orchestration import metadata
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable.launcher import Launcher
from tfx.types import Artifact, artifact_utils

from components.base.runners import LOCAL_RUNNER
from pipeline.local import checksums
from pipeline.local.outcome import StepRun

ENGINES = {"local": LocalDagRunner, "beam": BeamDagRunner}


class Watcher(Protocol):
    def started(self, step: str) -> None: ...

    def finished(self, step: str, run: StepRun) -> None: ...


def run_pipeline(pipeline: Pipeline, engine: str, watcher: Watcher) -> dict[str, StepRun]:
    runs: dict[str, StepRun] = {}
    failures: list[Exception] = []
    launch, verify = Launcher.launch, artifact_utils.verify_artifacts
    # Libraries that hush absl for a moment restore its own setting, not the root logger's.
    absl.logging.set_verbosity(absl.logging.INFO)

    # TFX has no callbacks; both orchestrators run each step through this one method.
    def watched(launcher: Any) -> Any:
        step = launcher._pipeline_node.node_info.id
        watcher.started(step)
        started = time.perf_counter()
        try:
            execution = launch(launcher)
        except Exception as error:
            failures.append(error)
            raise
        runs[step] = _recorded(pipeline, execution.execution_id, time.perf_counter() - started)
        for folder in runs[step].outputs.values():
            checksums.record_use(folder, is_new=not runs[step].cached)
        watcher.finished(step, runs[step])
        return execution

    # On this error TFX looks for another cached output, and without one it runs the step.
    def verify_sealed(outputs: Mapping[str, list[Artifact]]) -> None:
        verify(outputs)
        for artefact in itertools.chain(*outputs.values()):
            if not checksums.is_intact(artefact.uri):
                logging.warning("%s is damaged, and is not reused.", artefact.uri)
                raise RuntimeError

    # BeamDagRunner takes no options, and Beam's default runner would download Prism.
    with (
        mock.patch.object(Launcher, "launch", watched),
        mock.patch.object(artifact_utils, "verify_artifacts", verify_sealed),
        mock.patch.object(StandardOptions, "DEFAULT_RUNNER", LOCAL_RUNNER),
        # TFX reads the calling program's arguments as flags of its own, and fails on a `-v`.
        mock.patch.object(sys, "argv", sys.argv[:1]),
    ):
        try:
            ENGINES[engine]().run(pipeline)
        except Exception as error:
            # Beam wraps a step's error in one of its own.
            raise (failures[0] if failures else error) from None
    return runs


def _recorded(pipeline: Pipeline, execution_id: int, seconds: float) -> StepRun:
    with metadata.Metadata(pipeline.metadata_connection_config) as connection:
        store = connection.store
        [execution] = store.get_executions_by_id([execution_id])
        outputs = {
            event.path.steps[0].key: store.get_artifacts_by_id([event.artifact_id])[0].uri
            for event in store.get_events_by_execution_ids([execution_id])
            if event.type == metadata_store_pb2.Event.OUTPUT
        }
    cached = execution.last_known_state == metadata_store_pb2.Execution.CACHED
    config, content = (execution.custom_properties[k].string_value for k in ("config", "content"))
    return StepRun(seconds, cached, outputs, config, content)
