"""The worker's side of `weft.labelling` and `weft.monitoring`."""

import sys
from typing import Any

from components.readers.table import Table
from pipeline.cli.audit import print_audit
from pipeline.cli.drift import print_drift
from pipeline.cli.models import input_opener
from pipeline.cli.output import absolute
from pipeline.cli.suggest import print_suggestions, suggest_from_file
from pipeline.experiments.project import Project
from pipeline.labelling import audit as auditing
from pipeline.labelling import drift as drifting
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
    return _built_in(result["rows"])


def _built_in(value: Any) -> Any:
    """Replaces the JSON reader's own kind of float, which the caller's process cannot import."""
    if isinstance(value, dict):
        return {key: _built_in(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(_built_in, value))
    return float(value) if isinstance(value, float) else value


def drift(
    model: str,
    engine: str,
    rows: str | frames.Frame,
    reference: str | frames.Frame | None,
    since: str | None,
    output: str | None,
    encoding: str | None,
) -> dict[str, Any]:
    from weft.worker import models

    def opener(given: str | frames.Frame) -> drifting.Opener:
        if isinstance(given, str):
            return input_opener(model, given, encoding)
        return lambda manifest: [models.input_table(manifest, given)]

    freshness.clear_step_caches()
    name, page = rows if isinstance(rows, str) else "rows in memory", output and absolute(output)
    ordinary = None if reference is None else opener(reference)
    with frames.naming_rows({} if isinstance(rows, str) else {models.IN_MEMORY: rows}):
        found = drifting.drift(absolute(model), opener(rows), name, page, ordinary, since, engine)
    print_drift(found[0], console(sys.stdout))
    return {"details": found[0], "html": found[1]}
