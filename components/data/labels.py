"""Reads a label that a spec names as the same label in a file would be read."""

from components.readers.values import as_name, role_value
from schemas.roles import Role
from schemas.sections.data import FileLayout

_LABEL = Role("label", "category", may_be_empty=True)


def read_label(spelling: str, layout: FileLayout) -> str:
    """Returns the label after `data.relabel` and `label_case`, or "" if it is no label."""
    return str(role_value(_LABEL, spelling, layout))


def label_spellings(spelling: str, layout: FileLayout) -> set[str]:
    """Returns the label both as it is written and as it is read."""
    return {as_name(spelling), read_label(spelling, layout)} - {""}
