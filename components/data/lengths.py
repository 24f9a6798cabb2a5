"""The bands of text length that the profile and the slices share."""

_SHORTEST = 32


def length_band(length: int) -> str:
    """Bands double in width: 0-31, 32-63, 64-127 and so on."""
    if length < _SHORTEST:
        return f"0-{_SHORTEST - 1}"
    low = 1 << (length.bit_length() - 1)
    return f"{low}-{2 * low - 1}"
