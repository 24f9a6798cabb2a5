"""TFX's two local orchestrators, subclassed so that Weft launches each step.

The stock ones create their launchers themselves and take no callbacks, and the Beam one runs on
Beam's default runner, which downloads Prism.
"""

import logging
import uuid
from typing import Any

import absl.logging
import apache_beam as beam
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.orchestration import pipeline_pb2

from components.base.runners import LOCAL_RUNNER
from pipeline.local.launching import PipelineRun, Watcher
from pipeline.local.outcome import StepRun

_BEAM_RUNS: dict[str, PipelineRun] = {}
"""Beam pickles its functions, so they look their run up by a name."""


class LocalEngine(LocalDagRunner):
    """Runs the steps one after another, in topological order."""

    def run_with_ir(
        self,
        pipeline: pipeline_pb2.Pipeline,
        run_options: None = None,
        watcher: Watcher | None = None,
    ) -> dict[str, StepRun]:
        with PipelineRun(pipeline, run_options, watcher, "local") as run:
            for step in run.nodes:
                logging.info("Component %s is running.", step)
                run.launch(step)
        return run.steps


class BeamEngine(BeamDagRunner):
    """Runs the steps as the stages of a Beam pipeline in this process."""

    def run_with_ir(
        self,
        pipeline: pipeline_pb2.Pipeline,
        run_options: None = None,
        watcher: Watcher | None = None,
    ) -> dict[str, StepRun]:
        name = uuid.uuid4().hex
        with PipelineRun(pipeline, run_options, watcher, "beam") as run:
            stages = beam.Pipeline(argv=[f"--runner={LOCAL_RUNNER}"])
            start = stages | beam.Create([name])
            done: dict[str, Any] = {}
            for step, node in run.nodes.items():
                # Beam starts a stage only when its side inputs are complete.
                upstream = [beam.pvalue.AsIter(done[other]) for other in node.upstream_nodes]
                done[step] = start | step >> beam.Map(
                    lambda name, step, *_: _launch(name, step), step, *upstream
                )
            _BEAM_RUNS[name] = run
            try:
                stages.run().wait_until_finish()
            except Exception as error:
                # Beam wraps a step's error in one of its own.
                raise (run.failure or error) from None
            finally:
                del _BEAM_RUNS[name]
        return run.steps


def _launch(name: str, step: str) -> None:
    logging.info("node %s is running.", step)
    _BEAM_RUNS[name].launch(step)


ENGINES: dict[str, Any] = {"local": LocalEngine, "beam": BeamEngine}


def run_pipeline(pipeline: Pipeline, engine: str, watcher: Watcher) -> dict[str, StepRun]:
    """Runs a pipeline on this machine.

    Args:
        pipeline: The TFX pipeline.
        engine: "local" or "beam".
        watcher: Is told when each step starts and finishes.

    Returns:
        What each step did, by the step's name.

    Raises:
        Exception: Whatever the first failing step raised.
    """
    # Libraries that silence absl for a moment restore its own level, not the root logger's.
    absl.logging.set_verbosity(absl.logging.INFO)
    return ENGINES[engine]().run(pipeline, watcher=watcher)
