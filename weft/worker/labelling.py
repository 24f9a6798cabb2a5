"""The worker's side of `weft.labelling`."""

import sys
from typing import Any

from components.readers.table import Table
from pipeline.cli.audit import print_audit
from pipeline.cli.output import absolute
from pipeline.cli.suggest import print_suggestions, suggest_from_file
from pipeline.experiments.project import Project
from pipeline.labelling import audit as auditing
from pipeline.labelling import suggest as suggesting
from pipeline.local.terminal import console
from schemas.artifacts.manifests import ExportManifest
from weft.worker import frames, freshness, specs
from weft.worker.specs import Source


def audit(source: Source, workdir: str | None, output: str | None) -> dict[str, Any]:
    with specs.with_stored_frames(source, workdir) as (file, _):
        result = auditing.audit(Project.of(file, workdir), output)
    print_audit(result, output, console(sys.stdout))
    return result


def suggest(
    model: str, pool: str | frames.Frame, count: int, output: str | None, encoding: str | None
) -> list[dict[str, Any]]:
    freshness.clear_step_caches()
    if isinstance(pool, str):
        result = suggest_from_file(model, pool, count, output, encoding)
    else:
        from weft.worker import models

        def open_pool(manifest: ExportManifest) -> list[Table]:
            return [models.input_table(manifest, pool)]

        with frames.naming_rows({models.IN_MEMORY: pool}):
            result = suggesting.suggest(absolute(model), open_pool, count, output)
    print_suggestions(result, output, console(sys.stderr))
    return result["rows"]
