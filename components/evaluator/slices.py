"""Which slices a unit belongs to."""

from collections.abc import Mapping, Sequence

from components.readers.base import fold
from schemas.gate import TEXT_LENGTH

_SHORTEST = 32


def slice_values(cells: Mapping[str, str], length: int, columns: Sequence[str]) -> dict[str, str]:
    """A column of the data that is called `text_length` wins over the computed one."""
    folded = {fold(TEXT_LENGTH): length_band(length)}
    folded |= {fold(name): value for name, value in cells.items()}
    values = {name: cells.get(name, folded.get(fold(name), "")) for name in columns}
    return {name: value.encode(errors="replace").decode() for name, value in values.items()}


def length_band(length: int) -> str:
    """Bands double in width: 0-31, 32-63, 64-127 and so on."""
    if length < _SHORTEST:
        return f"0-{_SHORTEST - 1}"
    low = 1 << (length.bit_length() - 1)
    return f"{low}-{2 * low - 1}"
