"""The aspects in which data are profiled and compared, such as "text length" and "text words"."""

import math
import re
import zlib
from typing import Any

from components.data.lengths import length_band
from schemas.roles import Role

WORD_BUCKETS = 512
"""Words are counted by their hashes, so that a pushed version holds none of the users' text."""
WORDS_FROM = 1000
"""Words are counted in this many characters of each text."""
WORDS = " words"
"""The end of the name of an aspect whose values are counted by `word_bucket`."""


def aspect_values(role: Role, value: Any) -> dict[str, list[str]]:
    """Returns what one cell adds to each aspect of an input role."""
    if role.kind == "binary":
        return {role.name: [f"{value:.0f}"]}
    if role.kind == "nominal":
        return {role.name + WORDS: [value.casefold()]}
    if role.kind == "measure":
        return {role.name: [_magnitude(value)]}
    if not role.is_text:
        return {}
    words = re.findall(r"\w+", value[:WORDS_FROM].casefold())
    return {f"{role.name} length": [length_band(len(value))], role.name + WORDS: words}


def word_bucket(word: str) -> str:
    return str(zlib.crc32(word.encode()) % WORD_BUCKETS)


def _magnitude(value: float) -> str:
    """Returns the nearest power of the root of 2. Such bands need no pass over the data."""
    if math.isnan(value) or not value:
        return "missing" if value else "0"
    return f"about {math.copysign(2 ** (round(2 * math.log2(abs(value))) / 2), value):.2g}"
