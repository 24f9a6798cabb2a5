"""Words the findings of `label_checks` as the warnings of a run."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from components.data import label_checks
from schemas import records
from schemas.errors import counted, quote
from schemas.roles import Role

SHARDS_CHECKED = 3
"""Only so many shards of each split are compared, which keeps a run's memory flat."""
_TYPOS_SHOWN = 5


class Sighting(NamedTuple):
    """What is kept of a labelled row."""

    text: bytes
    """A digest of its `plain_text`."""
    digest: int
    """Its digest in `overlap`, by which the gate leaves out the eval rows that training has."""
    label: str
    place: str


def sighting(row: Mapping[str, Any], roles: Sequence[Role], digest: int) -> Sighting:
    plain = label_checks.plain_text(row.get(role.name, "") for role in roles if role.served)
    text = hashlib.blake2b(plain.encode(), digest_size=8).digest()
    return Sighting(text, digest, row["label"], f"{row[records.FILE]}:{row[records.LINE]}")


def warnings(
    trained: Sequence[Sighting], judged: Sequence[Sighting], counts: Mapping[str, int]
) -> list[str]:
    """Returns the warnings about the training rows, the eval rows, and the labels' row counts."""
    typos = label_checks.typos(counts)
    found = [
        f"The label {quote(own.label)} ({counted(own.rows, 'row')}) looks like a typo of "
        f"{quote(own.meant)} ({own.meant_rows:,}). If so, correct it, or set data.relabel."
        for own in typos[:_TYPOS_SHOWN]
    ]
    if more := len(typos[_TYPOS_SHOWN:]):
        found.append(f"`weft audit` lists {counted(more, 'more label')} like these.")

    rows = [*trained, *judged]
    if groups := label_checks.conflicts([own.text for own in rows], [own.label for own in rows]):
        first, *others = (rows[number] for number in groups[0])
        second = next(own for own in others if own.label != first.label)
        found.append(
            f"Different labels are given to the same text, as at {first.place} and "
            f"{second.place}. `weft audit` lists {counted(len(groups), 'such text')}."
        )

    places, exact = {own.text: own.place for own in trained}, {own.digest for own in trained}
    if near := [own for own in judged if own.text in places and own.digest not in exact]:
        found.append(
            f"In {counted(len(near), 'eval row')}, only the punctuation differs from a training "
            f"row: compare {near[0].place} with {places[near[0].text]}. That can flatter the "
            "metrics. `weft audit` lists the near-duplicates."
        )
    return found
