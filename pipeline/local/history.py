"""The numbered records of a project's finished runs, in `runs/` of its work folder."""

import datetime
import os
from pathlib import Path
from typing import Any

from pipeline.local.outcome import Outcome, StepRun
from pipeline.local.workdir import Workdir
from schemas.artifacts.manifests import Manifest, Measured
from schemas.errors import InputError, Problem
from schemas.spec.root import Spec
from trainer.io.digests import code_digest


class PastRun(Manifest):
    """What `weft runs` lists, and what `weft promote` needs to take a run up again."""

    kind = "results"

    number: int = 0
    finished_at: str
    spec: dict[str, Any]
    overridden: list[str]
    """The keys that `--set` gave, which a promotion keeps."""
    tuned: dict[str, Any] = {}
    """The settings that won its search, if it had one."""
    code: str
    """A digest of the code and the libraries that it ran with."""
    data: dict[str, str]
    """Each data file's SHA-256."""
    rows: dict[str, int]
    metrics: dict[str, Measured]
    blessed: bool
    pushed: str | None
    steps: dict[str, StepRun]
    folders: dict[str, str]

    @property
    def identity(self) -> tuple[Any, ...]:
        """What a repeat of this run has in common with it, whether or not that pushes."""
        spec = self.spec | {"push": self.spec["push"]["to"]}
        return spec, self.folders["model"], self.folders["examples"]


def folder(work: Workdir) -> Path:
    return Path(work.path, "runs")


def read_runs(work: Workdir) -> dict[int, PastRun]:
    """Returns the finished runs by number, the earliest first.

    Raises:
        InputError: If a record is damaged, or was written by a newer Weft.
    """
    return {number: _read(path) for number, path in _files(work).items()}


def record(outcome: Outcome, spec: Spec, overridden: list[str], work: Workdir) -> int:
    """Stores a finished run, and returns its number. A repeat of a run keeps that run's number."""
    run = PastRun(
        finished_at=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds"),
        spec=spec.model_dump(mode="json"),
        overridden=overridden,
        tuned=outcome.tuning.winner.settings if outcome.tuning else {},
        code=code_digest(),
        data=outcome.examples.files,
        rows=outcome.examples.rows,
        **results(outcome),
    )
    files = _files(work)
    run.number = max(files, default=0) + 1
    for number, path in files.items():
        try:
            earlier = _read(path)
        except InputError:
            continue  # `weft runs` reports it. It must not fail a run that has pushed.
        if earlier.identity == run.identity:
            run.number, run.pushed = number, run.pushed or earlier.pushed
    write(run, work)
    return run.number


def results(outcome: Outcome) -> dict[str, Any]:
    """Returns the fields of a record that a promotion renews."""
    return {
        "metrics": outcome.evaluation.metrics,
        "blessed": outcome.verdict.blessed,
        "pushed": outcome.push.version,
        "steps": dict(outcome.steps),
        "folders": outcome.folders,
    }


def write(run: PastRun, work: Workdir) -> None:
    """Writes a record whole or not at all."""
    folder(work).mkdir(exist_ok=True)
    staged = folder(work) / "record.partial"
    staged.write_bytes(run.as_json().encode())
    os.replace(staged, folder(work) / f"{run.number}.json")


def _files(work: Workdir) -> dict[int, Path]:
    paths = folder(work).glob("*.json")
    return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))


def _read(path: Path) -> PastRun:
    try:
        return PastRun.model_validate_json(path.read_bytes())
    except (OSError, ValueError, AttributeError):
        message = "is no record of a run that this Weft can read. Upgrade Weft, or delete the file."
        raise InputError(Problem(message, str(path))) from None
