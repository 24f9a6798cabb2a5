"""Compares traffic, or any file, with what a version was trained on."""

import os
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from components.readers.table import Table
from components.writers.staging import staged
from pipeline.local import logs
from pipeline.local.stages import showing_progress, stage
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, quote
from trainer.io import storage

Opener = Callable[[ExportManifest], Sequence[Table]]
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def drift(
    model: str,
    open_rows: Opener,
    data_name: str,
    output: str | None,
    open_reference: Opener | None = None,
    since: str | None = None,
    engine: str = "tensorflow",
) -> tuple[dict[str, Any], str]:
    """Returns what `weft drift --json` prints, and the page, which it writes to `output` if given.

    Args:
        model: A version's folder, or the folder above it.
        open_rows: Opens the rows to judge, for the model's manifest.
        data_name: What the page calls those rows.
        output: Where to write the page.
        open_reference: Opens rows to compare with, in place of what the version keeps.
        since: How far back in a record to look, such as "24h".
        engine: What runs the model.

    Raises:
        InputError: If a file cannot be read or written, there are too few rows, or there is
            nothing to compare them with.
    """
    now, warnings = datetime.now(timezone.utc), list[str]()
    earliest = None if since is None else now - _duration(since)
    if output and not output.lower().endswith((".html", ".htm")):
        raise InputError(Problem("should end in .html. For the figures, use --json.", output))
    with showing_progress(os.devnull) as live:
        with stage(live, "Reading"), logs.warnings_to(warnings.append):
            from components.base.exports import engine_folder, load_export
            from components.drift import comparison, page, summary
            from components.drift.reference import REMEDY, Reference
            from components.drift.sample import answered, draw_rows
            from components.versions.store import find_export

            folder, manifest = find_export(model)
            runnable, roles = engine_folder(folder, engine), manifest.inputs
            given = draw_rows(open_reference(manifest)) if open_reference else None
            reference = None if given else Reference.stored(folder)
            tables = open_rows(manifest)
            sample = draw_rows(tables, earliest)
            warnings += [own for table in tables for own in table.reader.warnings]
        with stage(live, "Answering"):
            export = load_export(runnable)
            if given:
                reference = Reference.of(
                    given._replace(answers=answered(export, given.rows)), roles
                )
            assert reference
            # Without answers to compare with, one row shows which kinds the model gives.
            asked = sample.rows if reference.answers else sample.rows[:1]
            sample = sample._replace(answers=answered(export, asked))
        with stage(live, "Comparing"):
            if not (findings := comparison.compare(reference, sample, roles)):
                message = f"keeps nothing to compare these rows with. To compare answers, {REMEDY}."
                raise InputError(Problem(message, folder))
    source = reference.answers and reference.answers.source
    held_out = f", and answers on {source} rows" if source and not given else ""
    result = {
        "drifted": any(own.drifted for own in findings),
        "model": os.path.basename(os.path.dirname(folder)),
        "version": os.path.basename(folder),
        "data": data_name,
        "written": now.isoformat(timespec="seconds"),
        "rows": sample.total,
        "sampled": len(sample.rows),
        "reference": f"the {reference.name}{held_out}",
        "aspects": [summary.describe(own, reference, sample, roles) for own in findings],
        "warnings": warnings + summary.warnings(findings, reference, sample, roles),
        "page": output,
    }
    html = page.render(result)
    if output:
        with staged(output) as (_, path):
            storage.write_text(path, html)
    return result, html


def _duration(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([0-9]{1,4}) ?([mhdw])", text.strip().lower())):
        message = f"should be a number and m, h, d or w, such as 24h or 7d. Got {quote(text)}."
        raise InputError(Problem(message, "--since"))
    return timedelta(**{_UNITS[found[2]]: int(found[1])})
