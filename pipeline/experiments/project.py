"""Finds a project's spec, its work folder and its runs from what a command was given."""

import contextlib
import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipeline import variables
from pipeline.local import checksums, history
from pipeline.local.history import PastRun
from pipeline.local.workdir import Workdir
from schemas.errors import InputError, Problem, listing
from schemas.sections.variables import secret_problems
from schemas.spec.file import SpecFile
from schemas.spec.root import Spec


@dataclass(frozen=True)
class Project:
    """A spec as it is now, and its work folder."""

    file: SpecFile
    spec: Spec
    work: Workdir

    @classmethod
    def of(cls, file: SpecFile, workdir: str | None) -> "Project":
        """Validates the spec. It reads no data, which may have moved on since the runs."""
        variables.adopt(file)
        spec, problems = file.validate()
        if problems or not spec:
            raise InputError(*problems)
        return cls(file, spec, Workdir.choose(workdir, file.folder, spec.name))

    def require_secrets(self) -> None:
        """Raises `InputError` unless the variables of `runtime.secrets` are set."""
        if unset := secret_problems(self.spec.runtime.secrets):
            raise InputError(*map(self.file.locate, unset))

    def runs(self) -> dict[int, PastRun]:
        """Returns the finished runs by number, or raises `InputError` if there are none."""
        if not (runs := history.read_runs(self.work)):
            message = "holds no finished run. Start one with `weft run`, or name its --workdir."
            raise InputError(Problem(message, self.work.path))
        return runs

    def run(self, number: int | None) -> PastRun:
        """Returns a run by its number, or else the one that finished last."""
        runs = self.runs()
        if number is None:
            return max(runs.values(), key=lambda run: (run.finished_at, run.number))
        if number not in runs:
            message = f"there is no run {number}. There are: {listing(map(str, reversed(runs)))}."
            raise InputError(Problem(message))
        return runs[number]


def require_outputs(run: PastRun, names: Iterable[str]) -> None:
    """Raises `InputError` unless these outputs of a run are as the run left them."""
    if lost := sorted(name for name in names if not checksums.is_intact(run.folders[name])):
        message = (
            f"run {run.number} has lost its {listing(lost)}, to `weft clean` or to a change of "
            "the files. Run it again; `weft runs` shows its settings."
        )
        raise InputError(Problem(message))


def find_spec(path: str | None, overrides: Sequence[str] = ()) -> SpecFile:
    """Returns the spec at `path`, or else the only one in the current folder."""
    found = [path] if path else list(filter(_is_spec, sorted(glob.glob("*.y*ml"))))
    if len(found) != 1:
        has = f"several specs: {listing(found)}" if found else "no valid spec"
        raise InputError(Problem(f"this folder has {has}. Name the spec as the first argument."))
    return SpecFile(found[0], overrides)


def _is_spec(path: str) -> bool:
    with contextlib.suppress(InputError):
        return SpecFile(path).validate()[0] is not None
    return False
