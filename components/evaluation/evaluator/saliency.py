"""Adds saliency to the rows that the report shows."""

from collections.abc import Sequence
from typing import Any

from components.base.task_source import load_export
from components.evaluation.scorer.rows import shown_row
from components.inference.explanations import explain
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import Case
from schemas.roles import Role
from trainer.io import record_io, storage
from trainer.io.graphs import unoptimised


def add_saliency(cases: Sequence[Case], export: str, examples: str) -> None:
    """A case has only the beginnings of its texts, so its whole row is looked up."""
    manifest = storage.read_manifest(export, ExportManifest)
    if not cases or not manifest.explains:
        return
    asked = _whole_rows(cases, manifest.inputs, examples)
    with unoptimised():
        explanations = list(explain(load_export(export), asked, "gradient_x_input"))
    for case, explanation in zip(cases, explanations, strict=True):
        case.explained = explanation.explained
        roles = [role for role in explanation.roles if role in case.inputs]
        case.saliency = {role: explanation.parts(role, case.inputs[role]) for role in roles}


def _whole_rows(cases: Sequence[Case], inputs: Sequence[Role], examples: str) -> list[Any]:
    """Returns each case's eval row. For a case that is a query, it returns the first match."""
    is_query, ids = len(cases[0].inputs) < len(inputs), {case.id for case in cases}
    shown = [role for role in inputs if role.name in cases[0].inputs]
    keys = [("" if is_query else case.id, str(case.inputs)) for case in cases]
    found: dict[tuple[str, str], Any] = dict.fromkeys(keys)
    for shard in record_io.list_shards(record_io.split_folder(examples, "eval")):
        for row in (row for row in record_io.read_rows(shard) if is_query or row["id"] in ids):
            key = "" if is_query else row["id"], str(shown_row(row, shown)[0])
            if key in found and (not found[key] or (is_query and found[key].get("label") == 0)):
                found[key] = row
    return [found[key] for key in keys]
