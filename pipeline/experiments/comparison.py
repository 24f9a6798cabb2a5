"""Scores any two runs or versions on the spec's eval rows as they are now."""

import os
import re
import tempfile
from typing import Any

from pipeline.experiments.project import Project, require_outputs
from pipeline.local import checksums, logs
from pipeline.local.progress import RunProgress
from pipeline.local.stages import showing_progress, stage
from pipeline.scaffold import preflight
from schemas.artifacts.comparison import Contender
from schemas.errors import InputError, Problem, listing, quote
from schemas.sections.base import is_uri

_READ = ("examples", "transform_graph", "encoder", "queries")


def compare(project: Project, first: str, second: str) -> dict[str, Any]:
    """Returns what `weft compare --json` prints, which is a `ModelComparison` as JSON values.

    Args:
        project: The project, whose spec gives the rows and the metrics.
        first: A run's number, `v` and a version's number, or a model's folder.
        second: The same for the other model. A change is its value minus that of `first`.

    Raises:
        InputError: If a model is not found, or the two cannot answer the same rows.
    """
    preflight.check(project.file, workdir=project.work.path)
    with logs.redirected(os.devnull):
        contenders = [_contender(project, name) for name in (first, second)]
    work = project.work
    with (
        work.entered(),
        showing_progress(work.new_log()) as live,
        tempfile.TemporaryDirectory(dir=work.path) as scratch,
    ):
        from components.evaluation.comparison import PairedScoring

        try:
            scoring = PairedScoring(project.spec, _prepare(project, live), scratch, *contenders)
        except InputError as error:
            raise InputError(*map(project.file.locate, error.problems)) from None
        for contender in contenders:
            with stage(live, contender.name):
                scoring.score(contender)
        with stage(live, "Intervals"):
            return scoring.compare().model_dump(mode="json")


def _contender(project: Project, name: str) -> Contender:
    if name.isdecimal():
        run = project.run(int(name))
        require_outputs(run, ["model"])
        return Contender(
            name=f"run {run.number}",
            folder=os.path.join(run.folders["model"], "Format-Serving"),
            examples=_if_intact(run.folders["examples"]),
            data=run.data,
            spec=run.spec,
        )
    from components.versions import store

    path = name if is_uri(name) else os.path.abspath(name)
    if re.fullmatch(r"v\d+", name) and not os.path.exists(name):
        base = project.spec.push.to
        versions = store.folders(base)
        if int(name[1:]) not in versions:
            has = listing(map(str, versions)) or "none"
            raise InputError(Problem(f"has no version {name[1:]}. It has: {has}.", base))
        path = versions[int(name[1:])]
    elif not is_uri(name) and not os.path.isdir(name):
        message = "Name a run by its number, a version as v2, or a model by its folder."
        raise InputError(Problem(f"{quote(name)} is no model. {message}"))
    folder = store.find_export(path)[0].rstrip("/")
    release = store.read_release(folder)
    is_ours = os.path.dirname(folder) == project.spec.push.to.rstrip("/")
    return Contender(
        name=f"version {os.path.basename(folder)}" if is_ours else name,
        folder=folder,
        examples=_if_intact(release.lineage.get("examples artefact")) if release else None,
        data=release.data if release else {},
        spec=release.spec if release else {},
    )


def _if_intact(folder: str | None) -> str | None:
    return folder if folder and checksums.is_intact(folder) else None


def _prepare(project: Project, live: RunProgress) -> dict[str, str]:
    """Runs the steps that scoring reads from, which are mostly cached. Returns their outputs."""
    from pipeline.local.engines import run_pipeline
    from pipeline.local.tfx_pipeline import build_pipeline

    untuned = project.spec.model_copy(update={"tune": None})
    pipeline, sources = build_pipeline(untuned, project.work, only=_READ)
    steps = run_pipeline(pipeline, "local", live)
    return {name: steps[step].outputs[key] for name, (step, key) in sources.items()}
