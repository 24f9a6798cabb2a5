"""The Report component."""

import os

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.evaluation.report.page import render
from components.evaluation.report.run_record import RunRecord
from components.evaluation.report.tracking import tracker
from schemas.artifacts.results import REPORT_FILE
from schemas.spec.root import Spec
from trainer.io import storage


class Executor(step.Executor):
    def run(
        self,
        config: Spec,
        report: types.Artifact,
        tuning: types.Artifact | None = None,
        **inputs: types.Artifact,
    ) -> None:
        inputs |= {step.TUNING: tuning} if tuning else {}
        record = RunRecord({name: artefact.uri for name, artefact in inputs.items()})
        page = render(config, record)
        storage.write_text(os.path.join(report.uri, REPORT_FILE), page)
        if uri := config.runtime.mlflow:
            storage.write_manifest(report.uri, tracker.log_run(uri, config, record, page))


class Report(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "profile": standard_artifacts.ExampleStatistics,
        "records": standard_artifacts.Examples,
        "model_run": standard_artifacts.ModelRun,
        "evaluation": standard_artifacts.ModelEvaluation,
        "pushed_model": standard_artifacts.PushedModel,
        "index": standard_artifacts.InferenceResult,
    },
    optional=["index"],
    outputs={"report": standard_artifacts.ModelEvaluation},
):
    """Writes the page, for a refused run too, and logs the run to MLflow if the spec asks."""
