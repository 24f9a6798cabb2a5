"""Applies `data.relabel` and `label_case` to labels that come from a spec or a pushed version."""

from collections.abc import Sequence

from components.readers.values import label_name, role_value
from schemas.artifacts.manifests import ExportManifest
from schemas.roles import Role
from schemas.sections.data import FileLayout

_LABEL = Role("label", "category", may_be_empty=True)


def read_label(spelling: str, layout: FileLayout) -> str:
    """Returns the label after `data.relabel` and `label_case`, or "" if it is no label."""
    try:
        return str(role_value(_LABEL, spelling, layout))
    except ValueError:  # No row could have it, such as a number that `label_names` lacks.
        return spelling


def label_spellings(spelling: str, layout: FileLayout) -> set[str]:
    """Returns the label both as it is written and as it is read."""
    return {label_name(spelling, layout), read_label(spelling, layout)} - {""}


def readings_today(
    version: ExportManifest, layout: FileLayout, spellings: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Returns what each of a version's labels may be called under `layout`, the likeliest first.

    The version's labels have been through its own `data.relabel` and `label_case` already. So each
    is traced back to its spellings in the files, which are then read anew. Applying today's
    mapping directly would undo a swap of two names at every other push.

    Args:
        version: The manifest of an earlier export.
        layout: How the files are read today.
        spellings: Further labels that the files may have.
    """
    labels = version.vocabularies.get("label", [])
    readings: dict[str, list[str]] = {label: [] for label in labels}
    for spelling in [*layout.relabel, *labels, *version.layout.relabel, *spellings]:
        if (label := read_label(spelling, version.layout)) in readings:
            readings[label].append(read_label(spelling, layout))
    return readings
