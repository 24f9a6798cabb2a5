"""Adds saliency to the rows that the report shows."""

from collections.abc import Sequence

from components.base.task_source import load_export
from components.evaluation.scorer.rows import shown_row
from components.inference.explanations import explain
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import Case
from trainer.io import record_io, storage
from trainer.io.graphs import unoptimised


def add_saliency(cases: Sequence[Case], export: str, examples: str) -> None:
    """A case has only the beginnings of its texts, so its whole row is looked up."""
    manifest = storage.read_manifest(export, ExportManifest)
    if not cases or not manifest.explains:
        return
    ids = {case.id for case in cases}
    shards = record_io.list_shards(record_io.split_folder(examples, "eval"))
    rows = {
        (row["id"], str(shown_row(row, manifest.inputs)[0])): row
        for shard in shards
        for row in record_io.read_rows(shard)
        if row["id"] in ids
    }
    asked = [rows[case.id, str(case.inputs)] for case in cases]
    with unoptimised():
        explanations = list(explain(load_export(export), asked, "gradient_x_input"))
    for case, explanation in zip(cases, explanations, strict=True):
        case.explained = explanation.explained
        case.saliency = {
            role: explanation.parts(role, case.inputs[role]) for role in explanation.roles
        }
