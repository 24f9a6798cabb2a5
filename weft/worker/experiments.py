"""The worker's side of `weft.experiments`."""

import sys
from typing import Any

from pipeline.cli.compare import print_comparison
from pipeline.experiments import comparison, promotion
from pipeline.experiments.listing import list_runs
from pipeline.experiments.project import Project
from pipeline.local.terminal import console
from weft.worker import freshness, specs
from weft.worker.commands import run_reply
from weft.worker.specs import Source


def runs(source: Source, workdir: str | None) -> list[dict[str, Any]]:
    return list_runs(Project.of(specs.spec_file(source), workdir))


def promote(source: Source, workdir: str | None, number: int | None) -> dict[str, Any]:
    freshness.clear_step_caches()
    return run_reply(promotion.promote(Project.of(specs.spec_file(source), workdir), number))


def compare(source: Source, workdir: str | None, names: list[str]) -> dict[str, Any]:
    freshness.clear_step_caches()
    with specs.with_stored_frames(source, workdir) as (file, _):
        result = comparison.compare(Project.of(file, workdir), *names)
    print_comparison(result, console(sys.stdout))
    return result
