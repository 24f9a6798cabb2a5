"""What a finished run's steps wrote down, read back from their outputs."""

import os
from collections.abc import Mapping

from schemas.artifacts import manifests, results
from schemas.artifacts.release import PushManifest
from schemas.artifacts.tuning import Tuning
from trainer.io.storage import exists, read_manifest


class RunRecord:
    def __init__(self, folders: Mapping[str, str]) -> None:
        """`folders` are the output artifacts, by name."""
        self.folders = dict(folders)
        self.examples = read_manifest(folders["examples"], manifests.ExamplesManifest)
        self.profile = read_manifest(folders["profile"], results.Profile)
        self.records = read_manifest(folders["records"], manifests.RecordsManifest)
        self.training = read_manifest(folders["model_run"], manifests.TrainingManifest)
        self.evaluation = read_manifest(folders["evaluation"], results.EvaluationManifest)
        self.findings = read_manifest(folders["evaluation"], results.Findings)
        self.push = read_manifest(folders["pushed_model"], PushManifest)
        self.tuning = read_manifest(folders["tuning"], Tuning) if "tuning" in folders else None
        index = folders.get("index")
        self.index = read_manifest(index, manifests.IndexManifest) if index else None
        self.verdict = self.push.verdict
        steps = self.examples, self.profile, self.records, self.training, self.evaluation, self.push
        self.warnings = [warning for step in steps for warning in step.warnings]
        self.warnings += self.tuning.warnings if self.tuning else []
        self.warnings += self.index.warnings if self.index else []
        report, tracking = folders.get("report"), results.Tracking
        is_tracked = report and exists(os.path.join(report, tracking.file_name))
        self.tracking = read_manifest(folders["report"], tracking) if is_tracked else None
        self.warnings += self.tracking.warnings if self.tracking else []

    @property
    def unit(self) -> str:
        """What the metrics count."""
        return self.evaluation.unit or self.examples.unit

    @property
    def baseline(self) -> str | None:
        """The name of the version that the metrics stand beside."""
        baseline = self.evaluation.baseline
        return baseline.name if baseline and not baseline.obstacle else None
