"""The worker's side of `weft.commands`. Each function calls the code that its command calls."""

import json
import os
import tempfile
from dataclasses import asdict
from typing import Any

import yaml

from pipeline.cli.compile import Target, write_definition
from pipeline.cli.output import absolute
from pipeline.cli.submit import submit_spec
from pipeline.doctor.checkup import examine
from pipeline.doctor.findings import as_text
from pipeline.local import logs
from pipeline.local.cleaning import clean_work_folder
from pipeline.local.outcome import Outcome
from pipeline.local.run import run_in_role
from pipeline.scaffold import init as scaffold
from pipeline.scaffold import preflight
from pipeline.scaffold.data_checks import SURVEYED_ROWS
from pipeline.scaffold.preview import preview
from schemas.errors import InputError, Problem, unknown
from trainer.io import storage
from weft.worker import freshness, specs
from weft.worker.specs import Source


def run(source: Source, workdir: str | None) -> dict[str, Any] | None:
    freshness.clear_step_caches()
    with specs.with_stored_frames(source, workdir) as (file, _):
        outcome = run_in_role(file, workdir)
    return run_reply(outcome) if outcome else None


def run_reply(outcome: Outcome) -> dict[str, Any]:
    html = storage.read_bytes(outcome.report).decode()
    return {"details": _as_printed(outcome.as_json()), "html": html}


def check(source: Source) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        specs.with_stored_frames(source, scratch) as (file, stored),
    ):
        checked = preflight.check(file, SURVEYED_ROWS)
        text = checked.resolved()
    shown, warnings = preview(checked.heads), checked.warnings
    for path in stored:
        text = text.replace(path, specs.FRAME)
        shown = shown.replace(os.path.basename(path), specs.FRAME)
        warnings = [warning.replace(path, specs.FRAME) for warning in warnings]
    return {"spec": yaml.safe_load(text), "warnings": warnings, "yaml": text, "preview": shown}


def doctor(workdir: str | None, source: Source | None = None) -> dict[str, Any]:
    found = examine((lambda: specs.spec_file(source)) if source else None, workdir)
    # A DataFrame is in memory, so there is nothing to reach.
    found = [own for own in found if not (own.name.startswith("data.") and specs.FRAME in own.text)]
    return {"findings": list(map(asdict, found)), "text": as_text(found)}


def init(**arguments: Any) -> dict[str, Any]:
    written = scaffold.init(**arguments)
    paths = {"spec": absolute(written.spec), "entry": absolute(written.entry)}
    draft = written.draft
    said = {"notes": (*draft.notes, *written.warnings), "preview": written.preview}
    return {**paths, "task": draft.task, "reads": draft.reads, **said}


def versions(base: str) -> list[dict[str, Any]]:
    with logs.redirected(os.devnull):
        from components.versions.listing import list_versions

        return _as_printed(list_versions(base))


def rollback(base: str, to: int | None) -> dict[str, Any]:
    warnings: list[str] = []
    with logs.redirected(os.devnull), logs.warnings_to(warnings.append):
        from components.versions.publishing import roll_back

        folder, restored = roll_back(base, to)
    version = int(os.path.basename(folder))
    return {
        "path": absolute(folder),
        "version": version,
        "restores": restored,
        "warnings": warnings,
    }


def clean(source: Source, workdir: str | None, everything: bool, dry_run: bool) -> None:
    clean_work_folder(specs.spec_file(source), workdir, everything, dry_run)


def compile_spec(source: Source, target: str, output: str | None) -> str:
    if target not in Target.__members__:
        raise InputError(Problem(unknown("target", target, Target.__members__)))
    return absolute(write_definition(specs.without_frames(source), Target(target), output))


def submit(source: Source, **arguments: Any) -> str:
    return submit_spec(specs.without_frames(source), **arguments)[1]


def _as_printed(value: Any) -> Any:
    """Returns what a reader of the command's `--json` would get."""
    return json.loads(json.dumps(value))
