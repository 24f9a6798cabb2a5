"""Picks the unlabelled rows that are most worth labelling for a model."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from components.readers.table import Table
from components.writers.table import check_fits, write_rows
from pipeline.local import logs
from pipeline.local.stages import showing_progress, stage
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem
from schemas.sections.data import Data

if TYPE_CHECKING:
    from components.labelling.shortlist import Candidate

MOST_ROWS = 10_000
"""Clustering takes time in proportion to the square of the count."""


def suggest(
    model: str,
    open_pool: Callable[[ExportManifest], Sequence[Table]],
    count: int,
    output: str | None,
) -> dict[str, Any]:
    """Returns what `weft suggest --json` prints, and writes its `rows` to `output` if given.

    Args:
        model: A version's folder, or the folder above it.
        open_pool: Opens the unlabelled rows for the model's manifest.
        count: How many rows to pick.
        output: The sheet to write.

    Returns:
        The sheet's `rows`, its `label_column`, the `counts` of the pool's rows, and `warnings`.

    Raises:
        InputError: If the model is no classifier, no row is left to label, or a file cannot be
            read or written.
    """
    if not 1 <= count <= MOST_ROWS:
        raise InputError(Problem(f"should be from 1 to {MOST_ROWS:,}. Got {count}.", "--count"))
    check_fits(output or "", count)
    warnings: list[str] = []
    with showing_progress(os.devnull) as live:
        with stage(live, "Reading"), logs.warnings_to(warnings.append):
            from components.labelling import selection, shortlist
            from components.labelling.sheet import Sheet
            from components.versions.store import find_export
            from trainer.io.exported import Exported

            folder, manifest = find_export(model)
            label = shortlist.answered_label(manifest, folder)
            sheet = Sheet(manifest, label, _trained_on(folder))
            if output:
                sheet.check_output(output)
            tables = open_pool(manifest)
            pool = shortlist.Pool(tables, manifest.inputs, sheet.label_column, sheet.known)
            if not pool.counts["open"]:
                message = "has no row that is still to be labelled. Name a file of new texts."
                raise InputError(Problem(message, tables[0].path))
        with stage(live, "Scoring"):
            size, is_multi_label = count * selection.SHORTLIST_FACTOR, label.kind == "categories"
            unsure = shortlist.least_sure(Exported(folder), pool, size, is_multi_label)
        with stage(live, "Choosing"):
            if len(unsure) > count:
                doubts = np.array([own.uncertainty for own in unsure])
                chosen = selection.varied(_vectors(folder, manifest, unsure), doubts, count)
                unsure = [unsure[at] for at in chosen]
    rows = sheet.rows(unsure, tables)
    if output:
        write_rows(output, rows)
        sheet.check_joins(output, len(rows))
    if pool.ignores_labels:
        warnings.append(f"Every row has a {sheet.label_column} already, which was not used.")
    return {
        "rows": rows,
        "label_column": sheet.label_column,
        "counts": {name: pool.counts[name] for name in ("open", "labelled", "repeated", "empty")},
        "warnings": warnings + sheet.warnings,
    }


def _trained_on(folder: str) -> Data | None:
    from components.versions.store import read_release

    release = read_release(folder)
    try:
        return Data.model_validate(release.spec.get("data")) if release else None
    except ValidationError:
        return None


def _vectors(folder: str, manifest: ExportManifest, rows: Sequence["Candidate"]) -> np.ndarray:
    """Returns the rows' vectors by the model's own encoder, or else by its probabilities."""
    from components.labelling.frozen_vectors import embed
    from trainer.encoders import pretrained

    roles = [role.name for role in manifest.inputs if role.is_text]
    if not (roles and manifest.task.has_encoder):
        return np.sqrt([own.probabilities for own in rows])
    encoder = pretrained.find(folder)
    texts = [own.row.values[role] for role in roles for own in rows]
    vectors = embed(encoder, texts, encoder.usage.max_length or encoder.config.most_tokens)
    return np.hstack(np.split(vectors, len(roles)))
