"""What a finished run produced, and how long its steps took."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from components.evaluation.report.run_record import RunRecord
from schemas.artifacts.results import REPORT_FILE, ScoresManifest
from trainer.io.storage import read_manifest


@dataclass(frozen=True)
class StepRun:
    seconds: float
    cached: bool
    outputs: dict[str, str]
    """Each output artefact's folder."""
    config: str = ""
    fingerprint: str = ""
    """The digest of what the step read apart from its input artifacts."""


class Outcome(RunRecord):
    number: int | None = None
    """The number under which `weft runs` lists it."""

    def __init__(self, steps: Mapping[str, StepRun], folders: Mapping[str, str], log: str) -> None:
        super().__init__(folders)
        self.steps, self.log = steps, log
        self.report = os.path.join(folders["report"], REPORT_FILE)
        run_file = read_manifest(folders["scores"], ScoresManifest).run_file
        self.run_file = run_file and os.path.join(folders["scores"], run_file)

    def as_json(self) -> dict[str, Any]:
        training, evaluation = self.training, self.evaluation
        return {
            "run": self.number,
            "pushed": self.push.version,
            **evaluation.model_dump(include={"metrics", "comparisons", "slices", "costs", "notes"}),
            **evaluation.model_dump(
                include={"labels", "references", "cross_validation", "calibration", "onnx"}
            ),
            "baseline": evaluation.baseline and evaluation.baseline.folder,
            "report": self.report,
            **({"run_file": self.run_file} if self.run_file else {}),
            **({"mlflow": self.tracking.url} if self.tracking else {}),
            "gate": self.verdict.model_dump(include={"blessed", "checks"}),
            "rows": {
                **self.examples.model_dump(include={"read", "rejected"}),
                **self.examples.rows,
            },
            "warnings": self.warnings,
            "train": {
                "examples_per_second": training.examples_per_second,
                "words_per_second": training.words / training.seconds if training.words else None,
                **training.model_dump(
                    include={"seconds", "steps", "best_step", "resumed_after"}
                    | {"devices", "precision", "validation", "recipe"}
                ),
            },
            **({"tuning": self.tuning.told()} if self.tuning else {}),
            **({"index": self.index.model_dump(exclude={"format_version"})} if self.index else {}),
            "steps": {
                name: {"seconds": round(run.seconds, 2), "cached": run.cached}
                for name, run in self.steps.items()
            },
            "artifacts": self.folders,
            "log": self.log,
        }
