"""`weft step`, the command that a cluster's pods run."""

import json
import logging
import sys
import tempfile
from typing import Any

from pipeline.local import terminal
from schemas.errors import InputError, Problem


def step(executor_input: str) -> None:
    """Run one step of a compiled definition. Kubeflow's launcher calls this."""
    from pipeline.cluster.step_definition import StepDefinition
    from schemas.sections.variables import secret_problems
    from trainer import progress

    given: dict[str, Any] = json.loads(executor_input)
    try:
        order = StepDefinition.model_validate_json(given["inputs"]["parameterValues"]["order"])
    except ValueError as error:
        message = f"this image cannot run the definition. Compile it with the image's Weft. {error}"
        raise InputError(Problem(message)) from None
    if problems := secret_problems(order.secrets):
        raise InputError(*problems)
    from pipeline.cluster.step import run_step
    from pipeline.local.progress import RunProgress

    progress.logger.setLevel(logging.INFO)
    progress.logger.propagate = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        RunProgress(terminal.console(sys.stderr)) as live,
    ):
        live.started(order.step)
        record = run_step(order, given, scratch)
    if record:
        for warning in record.warnings:
            print(f"Warning: {warning}")
        for check in record.verdict.checks:
            print(f"Gate: {'passed' if check.passed else 'FAILED'}, {check.reason}")
        if record.tracking and record.tracking.url:
            print(f"MLflow: {record.tracking.url}")
        print(
            f"In service: {record.push.version}" if record.push.version else "Nothing was pushed."
        )
