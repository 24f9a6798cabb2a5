"""Checks an inferred spec against the data, and adds the keys that it needs to pass."""

import collections
import math
import os
from collections.abc import Callable
from typing import Any

from pipeline.scaffold import preflight
from pipeline.scaffold.data_checks import SURVEYED_ROWS, DataCheck, check_data
from pipeline.scaffold.inference.label_forms import case_settings
from pipeline.scaffold.inference.languages import with_suitable_encoder
from pipeline.scaffold.inference.result import InferredSpec, gated
from schemas.errors import InputError, Problem, counted
from schemas.spec import yaml_tree
from schemas.spec.file import SpecFile

_MOST_REJECTED = 0.1
"""With more unusable rows than this share, the file is likelier misread than flawed."""
_MOST_REMEDIES = 8


def repaired(
    drafted: InferredSpec, render: Callable[[InferredSpec], str], path: str, fixed: set[str]
) -> tuple[InferredSpec, DataCheck]:
    """Checks the draft as `weft check` would, and sets what the check calls for until it passes.

    The keys in `fixed` are the user's, and stay as they are.
    """
    for _ in range(_MOST_REMEDIES):
        if drafted.settings.get("task.multi_label") and drafted.task != "classify":
            message = (
                f"has several labels in a row, and {drafted.task} takes one. Give --task classify."
            )
            raise InputError(Problem(message, "--task"))
        file = SpecFile.from_values(yaml_tree.parse(render(drafted), path)[0])
        file.folder = os.path.dirname(os.path.abspath(path))
        spec, problems = file.validate()
        if spec is None or (problems := problems or preflight.misfits(spec)):
            raise InputError(*problems)
        found = check_data(spec, SURVEYED_ROWS)
        settings, notes = _remedy(drafted, found)
        if fixed & settings.keys() or drafted.changed(settings).settings == drafted.settings:
            break
        drafted = drafted.changed(settings, notes)
    if found.problems:
        problems = found.problems
        if any(own.faults for own in found.heads.values()) and "max_rejected" not in str(problems):
            problems = [*problems, Problem("To leave a share of rows out, set data.max_rejected.")]
        raise InputError(*problems)
    if "label" in drafted.columns and drafted.values:
        drafted = gated(drafted, found.heads["train"].survey.labels)
    texts = [text for head in found.heads.values() for text in head.texts]
    return with_suitable_encoder(drafted, texts), found


def _remedy(drafted: InferredSpec, found: DataCheck) -> tuple[dict[str, Any], list[str]]:
    """Returns the next settings that the data call for, and sentences about them."""
    if found.unreadable:
        return {}, []
    heads = found.heads
    if "eval" in heads and not heads["eval"].survey.rows and heads["eval"].survey.unlabelled.count:
        return {"data.eval": 0.1}, [
            "The test split has no labels, so the gate judges a share of train."
        ]
    for finding in found.findings:
        settings = dict(finding.settings)
        if "task.multi_label" in settings and drafted.task != "classify":
            continue
        if "task.separators" in settings:
            settings["task.separators"] = _separators(drafted, settings["task.separators"][-1])
            if drafted.settings.get("data.no_label") == [""]:
                settings["data.no_label"] = None  # Among several labels, an empty cell means none.
        if settings:
            return settings, [finding.note]
    labels = sum((head.survey.labels for head in heads.values()), collections.Counter[str]())
    if (case := case_settings(labels))[0]:
        return case
    share = max(head.unusable / max(head.unusable + head.survey.rows, 1) for head in heads.values())
    # In another encoding, all rows with an accent would be left out.
    is_decoded = not any("data.encoding" in f.message for h in heads.values() for f in h.faults)
    if 0 < share <= _MOST_REJECTED and is_decoded:
        count, first = (
            sum(own.unusable for own in heads.values()),
            next(f for h in heads.values() for f in h.faults),
        )
        note = f"Unsure: data.max_rejected leaves out {counted(count, 'row')}, such as {first}"
        return {"data.max_rejected": math.ceil(200 * share) / 100}, [note]
    return {}, []


def _separators(drafted: InferredSpec, mark: str) -> str:
    """Returns the separators with one more. The first one found replaces the usual ones."""
    usual = ",;|" if drafted.settings.get("task.multi_label") else ""
    return drafted.settings.get("task.separators", usual) + mark
