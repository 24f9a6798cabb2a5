"""The ServingCheck component."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.release.export_checks import check_export
from components.release.session_process import SessionProcess
from schemas.artifacts.manifests import Check, Verdict
from schemas.steps.release import NoConfig
from trainer.export.probes import read as read_probes
from trainer.io import storage

_STARTED: dict[str, Future[list[Check]]] = {}


@contextlib.contextmanager
def started_early(model: str, probes: str, process: SessionProcess) -> Iterator[None]:
    """Runs the checks in the background, for a ServingCheck that follows in this process.

    Nearly all their time is spent in a process of its own, so the scoring can go on meanwhile.

    Args:
        model: The folder of the Exporter's output `model`.
        probes: The folder of its output `probes`.
        process: The process to load the export in. It is ended with the block.
    """
    with ThreadPoolExecutor(1) as pool:
        _STARTED[model] = pool.submit(_check, model, probes, process)
        try:
            yield
        finally:
            del _STARTED[model]
            process.kill()


def _check(model: str, probes: str, process: SessionProcess | None = None) -> list[Check]:
    return check_export(path_utils.serving_model_dir(model), *read_probes(probes), process, probes)


class Executor(step.Executor):
    def run(
        self,
        config: NoConfig,
        model: types.Artifact,
        model_run: types.Artifact,
        check: types.Artifact,
        probes: types.Artifact | None = None,
    ) -> None:
        started = _STARTED.get(model.uri)
        # In a definition without an Exporter, the Trainer has written the probes.
        checks = started.result() if started else _check(model.uri, (probes or model_run).uri)
        reason = (
            f"the export passed {len(checks)} serving checks, and answers as it did in training"
        )
        failed = [item for item in checks if not item.passed]
        verdict = Verdict.of(failed or [Check(passed=True, reason=reason)])
        storage.write_manifest(check.uri, verdict)
        # Stock TFX components look for these markers in an InfraValidator's output.
        marker = "INFRA_BLESSED" if verdict.blessed else "INFRA_NOT_BLESSED"
        storage.write_text(os.path.join(check.uri, marker), "")
        check.set_int_custom_property("blessed", int(verdict.blessed))


class ServingCheck(
    step.Step,
    executor=Executor,
    inputs={
        "model": standard_artifacts.Model,
        "model_run": standard_artifacts.ModelRun,
        "probes": standard_artifacts.InferenceResult,
    },
    optional=["probes"],
    outputs={"check": standard_artifacts.InfraBlessing},
):
    """Loads the export as a model server does, and compares its answers with the network's."""
