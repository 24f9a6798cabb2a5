"""Audits the labels of a spec's data."""

import fnmatch
import os
from typing import Any

from components.data.label_checks import label_role
from components.writers.table import check_fits, write_rows
from pipeline.experiments.project import Project
from pipeline.local.stages import showing_progress, stage
from pipeline.local.workdir import VECTORS
from schemas.errors import InputError, Problem, counted
from schemas.sections.base import is_uri
from schemas.sections.model import DEFAULT_ENCODER
from schemas.spec.root import Spec
from schemas.steps.recipe import least_to_validate
from trainer.encoders import pretrained
from trainer.io import storage


def audit(project: Project, output: str | None) -> dict[str, Any]:
    """Returns what `weft audit --json` prints, and writes its `rows` to `output` if one is given.

    Returns:
        The `rows`, the likeliest wrong first; the `conflicts`, `near_duplicates`, `typos` and
        `confusable` labels; and `warnings` about the audit itself.

    Raises:
        InputError: If the task has no labelled texts, or a file cannot be read or written.
    """
    try:
        return _audit(project, output)
    except InputError as error:
        raise InputError(*map(project.file.locate, error.problems)) from None


def _audit(project: Project, output: str | None) -> dict[str, Any]:
    spec, roles = project.spec, project.spec.task.chosen_roles
    if not (label := label_role(roles)):
        message = f"an audit is for texts with labels, which a {spec.task.type} task does not read."
        raise InputError(Problem(message, key=("task",)))
    project.require_secrets()
    if output:
        _check_output(output, spec)
    with showing_progress(os.devnull) as live:
        with stage(live, "Reading"):
            from components.labelling.audit import Audit
            from components.labelling.labelled_rows import read_labelled
            from components.labelling.vector_cache import cached_vectors

            rows, unread = read_labelled(spec.data, roles, label, least_to_validate(spec))
            if unread and not rows:
                raise InputError(*unread[:5])
            examined = Audit(rows, label)
            check_fits(output or "", len(rows))
        with stage(live, "Embedding"):
            encoder, warnings = _encoder(spec)
            cache = os.path.join(project.work.path, VECTORS)
            vectors = cached_vectors(encoder, examined.texts, spec.model.max_length, cache)
        with stage(live, "Cross-validation"):
            findings = examined.findings(vectors)
    if unread:
        warnings.append(f"{counted(len(unread), 'row')} cannot be read, such as {unread[0]}")
    if len(rows[0].texts) > 1:
        warnings.append("Each text of a pair is embedded alone, so the ranking is rough.")
    if output:
        write_rows(output, findings["rows"])
    return findings | {"warnings": warnings}


def _encoder(spec: Spec) -> tuple[pretrained.Pretrained, list[str]]:
    """Returns the spec's encoder if its vectors suit an audit, and else the default one."""
    model = spec.model
    if spec.task.has_encoder and isinstance(model.encoder, str):
        found = pretrained.find(model.encoder)
        if not (found.usage.pooling and found.config.id2label and not found.usage.similarity):
            return found, []
        reason = "model.encoder is a trained classifier, which may know the wrong labels by heart"
    else:
        reason = "The spec names no pretrained encoder"
    return pretrained.find(DEFAULT_ENCODER), [f"{reason}, so the audit used {DEFAULT_ENCODER}."]


def _check_output(output: str, spec: Spec) -> None:
    if os.path.isdir(output):
        raise InputError(Problem("is a folder. Give --output a file's name.", output))
    path = output if is_uri(output) else os.path.abspath(output)
    for name, patterns in spec.data.tables.items():
        for pattern in patterns:
            files = map(os.path.realpath, storage.match(pattern))
            is_beside = pattern.count("/") == path.count("/")
            if os.path.realpath(path) in files or (is_beside and fnmatch.fnmatch(path, pattern)):
                message = f"would be a file of data.{name}. Choose another --output."
                raise InputError(Problem(message, output))
