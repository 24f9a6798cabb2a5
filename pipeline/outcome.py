"""What a finished run produced, read back from its steps' outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from schemas import manifests
from trainer.storage import read_manifest


@dataclass(frozen=True)
class StepRun:
    seconds: float
    cached: bool
    outputs: dict[str, str]
    """Each output artefact's folder."""


class Outcome:
    def __init__(self, steps: Mapping[str, StepRun], log: str) -> None:
        self.steps, self.log = steps, log
        self.folders = {name: path for run in steps.values() for name, path in run.outputs.items()}
        self.examples = read_manifest(self.folders["examples"], manifests.ExamplesManifest)
        self.records = read_manifest(self.folders["records"], manifests.RecordsManifest)
        self.training = read_manifest(self.folders["model_run"], manifests.TrainingManifest)
        self.evaluation = read_manifest(self.folders["evaluation"], manifests.EvaluationManifest)
        self.verdict = read_manifest(self.folders["blessing"], manifests.Verdict)
        self.push = read_manifest(self.folders["pushed_model"], manifests.PushManifest)
        self.warnings = [*self.examples.warnings, *self.records.warnings]

    def as_json(self) -> dict[str, Any]:
        training = self.training
        return {
            "pushed": self.push.version,
            **self.evaluation.model_dump(include={"metrics", "slices"}),
            "gate": self.verdict.model_dump(include={"blessed", "checks"}),
            "rows": {
                **self.examples.model_dump(include={"read", "rejected"}),
                **self.examples.rows,
            },
            "warnings": self.warnings,
            "train": {
                "examples_per_second": training.examples_per_second,
                **training.model_dump(
                    include={"seconds", "steps", "best_step", "precision", "validation"}
                ),
            },
            "steps": {
                name: {"seconds": round(run.seconds, 2), "cached": run.cached}
                for name, run in self.steps.items()
            },
            "artifacts": self.folders,
            "log": self.log,
        }
