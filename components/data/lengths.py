"""The text-length buckets that the data profile and the `text_length` slices share."""

_SHORTEST = 32


def length_band(length: int) -> str:
    """Returns the bucket of a length. Buckets double in width: 0-31, 32-63, 64-127 and so on."""
    if length < _SHORTEST:
        return f"0-{_SHORTEST - 1}"
    low = 1 << (length.bit_length() - 1)
    return f"{low}-{2 * low - 1}"
