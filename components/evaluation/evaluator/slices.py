"""Which slices a unit belongs to."""

from collections.abc import Mapping, Sequence

from components.data.lengths import length_band
from components.readers.base import fold
from schemas.sections.gate import TEXT_LENGTH


def slice_values(cells: Mapping[str, str], length: int, columns: Sequence[str]) -> dict[str, str]:
    """A column of the data that is called `text_length` wins over the computed one."""
    folded = {fold(TEXT_LENGTH): length_band(length)}
    folded |= {fold(name): value for name, value in cells.items()}
    values = {name: cells.get(name, folded.get(fold(name), "")) for name in columns}
    return {name: value.encode(errors="replace").decode() for name, value in values.items()}
